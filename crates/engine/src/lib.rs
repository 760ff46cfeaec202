//! The model, the one-row solver and exact top-N ranking. Nothing here touches a file, a socket or the clock.

mod accumulator;
pub mod catalog;
pub mod content;
pub mod events;
mod factors;
pub mod filter;
pub mod histories;
pub mod ids;
pub mod index;
pub mod linalg;
pub mod matrix;
pub mod model;
pub mod outliers;
pub mod quality;
pub mod recommender;
mod refresh;
pub mod rp3beta;
pub mod settings;
pub mod simd;
pub mod solver;
pub mod sparse;
pub mod time;
pub mod timeline;
pub mod top;
pub mod weighting;
