//! Tests that drive the real binary, as a user would.

mod access;
mod catalog;
mod content;
mod counting;
mod demo;
mod enrich;
mod evaluation;
mod events;
mod exports;
mod forgetting;
mod formats;
mod gate;
mod harness;
mod http;
mod ids;
mod input;
mod lists;
mod logs;
mod meaning;
mod operations;
mod rollouts;
mod solver;
mod stock;
mod stored;
mod tuning;
mod versions;
