//! Fits, tunes and evaluates models. Nothing here opens a file or prints.

pub mod als;
pub mod assemble;
mod basis;
mod choices;
pub mod content;
mod error;
pub mod evaluate;
pub mod metrics;
pub mod next_step;
mod pipeline;
mod prior;
mod progress;
mod rank;
mod sample;
mod sequence;
pub mod split;
mod together;
mod tune;
mod units;

pub use choices::Choices;
pub use error::Error;
pub use pipeline::{fit, plan};
pub use progress::{Observer, Progress};
pub use rank::Gains;
pub use sample::Size;
pub use tune::{K as TUNED_K, Plan, Tuning};
