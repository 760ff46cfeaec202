//! From events to a version in service. One pipeline serves this machine, an import and a cluster.

mod amendments;
mod event_types;
mod gate;
mod import;
mod in_memory;
mod job;
mod local;
mod options;
mod pipeline;
mod preview;
mod progress;

pub use amendments::Amendments;
pub use import::ImportOptions;
pub use in_memory::train_in_memory;
pub use job::{Job, read_catalog};
pub use options::{Input, Params, Recipe, TrainOptions};
pub use pipeline::Backend;
pub use preview::Preview;
pub use progress::{Observer, Progress, Survey};
