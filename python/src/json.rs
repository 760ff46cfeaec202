//! Python's values as the JSON of a request, whether that is answered here or by a server.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use serde_json::Value;

use crate::errors::{InputError, guarded};
use crate::frame::Frame;

/// A list that holds itself would otherwise overflow the stack.
const MOST_DEPTH: usize = 32;
/// The methods that give plain values: of NumPy and pandas, Polars, pyarrow's arrays and scalars, and dates.
const TO_PLAIN: [&str; 5] = ["tolist", "to_list", "to_pylist", "as_py", "isoformat"];

/// `name` is the argument that the value came in.
pub fn json(name: &str, value: &Bound<PyAny>) -> PyResult<Value> {
    nested(name, value, 0)
}

fn nested(name: &str, value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |member: &Bound<PyAny>| nested(name, member, depth + 1);
    if depth > MOST_DEPTH {
        Err(InputError::new_err(format!("{name} is nested too deeply")))
    } else if value.is_none() {
        Ok(Value::Null)
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(flag.is_true().into())
    } else if value.is_instance_of::<PyInt>() {
        let number = value.extract::<i64>().map(Value::from).or_else(|_| value.extract::<u64>().map(Value::from));
        Ok(number.unwrap_or_else(|_| value.to_string().into()))
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let Ok(number) = value.cast::<PyFloat>() {
        // NaN, which pandas has for a missing value, becomes null.
        Ok(number.value().into())
    } else if let Ok(members) = value.cast::<PyList>() {
        members.iter().map(|member| inner(&member)).collect()
    } else if let Ok(entries) = value.cast::<PyDict>() {
        entries.iter().map(|(key, member)| Ok((key.to_string(), inner(&member)?))).collect()
    } else if let Ok(frame) = value.cast::<Frame>() {
        frame.get().0.records().map_err(|error| InputError::new_err(format!("{name}: {error}")))
    } else {
        inner(&plain(name, value)?)
    }
}

/// A value of any other type, one step nearer to those that JSON has.
fn plain<'py>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let kind = value.get_type().name()?;
    match kind.to_str()? {
        "NAType" | "NaTType" => return Ok(py.None().into_bound(py)),
        "Decimal" | "UUID" => return Ok(value.str()?.into_any()),
        _ => {}
    }
    for method in TO_PLAIN {
        if value.hasattr(method)? {
            return value.call_method0(method);
        }
    }
    if value.hasattr("keys")? {
        return py.get_type::<PyDict>().call1((value,));
    }
    let is_binary = value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>();
    match value.try_iter() {
        Ok(members) if !is_binary => py.get_type::<PyList>().call1((members,)),
        _ => Err(PyTypeError::new_err(format!("{name} cannot hold a value of the type {kind}"))),
    }
}

/// The JSON text of any value that a request can hold. A frame becomes a list of objects.
#[pyfunction]
pub fn to_json(name: &str, value: &Bound<PyAny>) -> PyResult<String> {
    guarded(|| Ok(json(name, value)?.to_string()))
}
