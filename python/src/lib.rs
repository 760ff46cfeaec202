//! `alsike._native`: Arrow tables and keyword arguments in, calls of the library, and Arrow tables out.

mod columns;
mod encoders;
mod enrich;
mod errors;
mod flags;
mod frame;
mod ids;
mod json;
mod model;
mod requests;
mod search;
mod spelling;
mod task;
mod threads;
mod training;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// Runs the `alsike` command, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| alsike::run(arguments));
    // Rust flushes this when its own `main` returns, which here it never does.
    std::io::stdout().flush().ok();
    status
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::enrich::{enrich_file, enrich_frame};
    #[pymodule_export]
    use crate::errors::panic;
    #[pymodule_export]
    use crate::flags::keywords;
    #[pymodule_export]
    use crate::frame::Frame;
    #[pymodule_export]
    use crate::json::to_json;
    #[pymodule_export]
    use crate::main;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::requests::{request_json, with_argument_names};
    #[pymodule_export]
    use crate::training::{evaluate, load, preview, train};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
