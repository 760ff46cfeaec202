//! A model with the live state laid over it.

mod activity;
mod charts;
mod items;
mod lookup;
mod overlay;
mod people;
mod served;
mod spill;
mod vectors;

pub use alsike_state::{
    Deletion, ItemChange, ItemEdit, LiveEvent, LiveVector, NewEvent, Position, Receipt, State, StateLocation, now,
};
pub(crate) use items::MAX_FIELDS;
pub use items::{EncoderInput, ItemView, item_edit};
pub use overlay::Overlay;
pub use people::Person;
pub use served::Served;
pub use vectors::PutEmbeddings;
