//! A model with the live state laid over it.

pub mod absorb;
mod items;
mod overlay;
mod people;
mod vectors;

pub use absorb::{Absorption, absorb, files_reach};
pub use alsike_state::{Forgotten, ItemChange, ItemEdit, LiveEvent, LiveVector, Position, State, StateLocation, now};
pub use items::{EncoderInput, ItemView, item_edit};
pub use overlay::{Overlay, Served};
pub use people::Person;
pub use vectors::PutEmbeddings;
