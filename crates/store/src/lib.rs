//! Files in and out: event logs, catalogues, lists, model directories and exports.

mod arrays;
pub mod catalog;
pub mod events;
pub mod export;
mod id_column;
pub mod lists;
pub mod models;
mod profile;
pub mod spark;
