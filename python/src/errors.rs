//! The library's errors, and its panics, as the exceptions of `alsike.errors`.

use std::any::Any;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use alsike_api::Error as Api;
use alsike_api::requests::{Invalid, WriteListsError};
use alsike_store::models::Error as Models;
use alsike_tables::Error as Tables;
use pyo3::prelude::*;

use crate::requests::with_argument_names;
use crate::spelling::spelled;

pyo3::import_exception!(alsike.errors, InputError);
pyo3::import_exception!(alsike.errors, InternalError);
pyo3::import_exception!(alsike.errors, NotFoundError);
pyo3::import_exception!(alsike.errors, RefusedError);
pyo3::import_exception!(alsike.errors, ServiceError);
pyo3::import_exception!(alsike.errors, StorageError);

type Raise = fn(String) -> PyErr;

fn of_tables(error: &Tables) -> Raise {
    let Tables::File { cause, .. } = error else { return InputError::new_err };
    match cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(ErrorKind::NotFound) => NotFoundError::new_err,
        _ => StorageError::new_err,
    }
}

fn of_models(error: &Models) -> Raise {
    match error {
        Models::NoModel { .. } | Models::NoVersion { .. } => NotFoundError::new_err,
        _ => StorageError::new_err,
    }
}

fn class_of(error: &anyhow::Error) -> Raise {
    if let Some(error) = error.downcast_ref() {
        return match error {
            Api::Table(error) => of_tables(error),
            Api::Models(error) => of_models(error),
            Api::State(_) | Api::Output(_) => StorageError::new_err,
            Api::Refused { .. } => RefusedError::new_err,
            _ => InputError::new_err,
        };
    }
    let is_of_provider = matches!(error.downcast_ref(), Some(alsike_enrich::Error::Stopped { .. }))
        || matches!(error.downcast_ref(), Some(alsike_enrich::EncodeError::Unavailable(_)));
    let of_file = error.downcast_ref().map(of_tables).or(error.downcast_ref().map(of_models));
    of_file.unwrap_or(if is_of_provider { ServiceError::new_err } else { InputError::new_err })
}

fn exception(error: anyhow::Error) -> PyErr {
    let error = match error.downcast::<PyErr>() {
        Ok(raised) => return raised,
        Err(error) => error,
    };
    let message = spelled(&format!("{error:#}"));
    match error.is::<Invalid>() || matches!(error.downcast_ref(), Some(WriteListsError::Invalid(_))) {
        true => InputError::new_err(with_argument_names(&message)),
        false => class_of(&error)(message),
    }
}

fn of_panic(payload: Box<dyn Any + Send>) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    InternalError::new_err(format!("this is a bug in alsike: {}", text.unwrap_or("it panicked")))
}

/// Every call from Python runs in this. PyO3 would raise a panic as a `BaseException`, which `except Exception` misses.
pub fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(of_panic)?.map_err(exception)
}

/// Panics on one of the threads that do the work, so that a test can see what becomes of that.
#[pyfunction]
pub fn panic(py: Python) -> PyResult<()> {
    guarded(|| {
        crate::task::run(py, crate::threads::shared()?, None, |_| rayon::join(|| Ok(()), || panic!("on purpose")).0)
    })
}
