//! Training on a cluster.

pub mod exchange;
