//! The model, the one-row solver and exact top-N ranking. Nothing here touches a file, a socket or the clock.

pub mod catalog;
pub mod content;
pub mod events;
pub mod filter;
pub mod histories;
pub mod ids;
pub mod index;
pub mod matrix;
pub mod model;
pub mod neighbours;
pub mod outliers;
pub mod quality;
pub mod recommender;
pub mod settings;
pub mod simd;
pub mod solver;
pub mod sparse;
mod tally;
pub mod time;
pub mod timeline;
pub mod top;
pub mod weighting;
