//! Tests that drive the real binary, as a user would.

mod catalog;
mod demo;
mod evaluation;
mod formats;
mod harness;
mod http;
mod ids;
mod input;
mod lists;
mod logs;
mod meaning;
mod solver;
mod tuning;
mod versions;
