//! Tables cross between Python and the library as Arrow's C stream, with no copy.

use std::ffi::CStr;

use alsike_tables::table;
use anyhow::{Context, Result};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::columns;
use crate::errors::guarded;

const STREAM: &CStr = c"arrow_array_stream";

type Columns<'py> = (Bound<'py, PyTuple>, Bound<'py, PyTuple>, Bound<'py, PyTuple>);

/// Columns in Arrow's format, which pandas, Polars, pyarrow and DuckDB all read.
#[pyclass(frozen, module = "alsike._native")]
pub struct Frame(pub table::Frame);

/// The next batch, checked, since a bad offset in it would be read out of bounds.
fn next_batch(reader: &mut RecordBatchStreamReader) -> Result<Option<RecordBatch>> {
    let Some(batch) = reader.next().transpose()? else { return Ok(None) };
    batch.columns().iter().try_for_each(|column| column.to_data().validate_full())?;
    Ok(Some(batch))
}

impl Frame {
    pub fn of_batch(batch: RecordBatch) -> Self {
        Self(table::Frame { schema: batch.schema(), batches: vec![batch] })
    }
}

#[pymethods]
impl Frame {
    /// Reads the whole of a stream that `__arrow_c_stream__` gave. `name` is the argument that it came in.
    #[staticmethod]
    fn from_stream(name: &str, capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        guarded(|| {
            let py = capsule.py();
            let pointer = capsule.pointer_checked(Some(STREAM))?;
            // SAFETY: a capsule of this name holds a stream. It is moved out, and left marked as released.
            let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
            let unreadable = || format!("{name} cannot be read as a table");
            // DuckDB runs its query meanwhile, on threads that may need the GIL.
            let mut reader = py.detach(|| RecordBatchStreamReader::try_new(stream)).with_context(unreadable)?;
            let mut batches = Vec::new();
            while let Some(batch) = py.detach(|| next_batch(&mut reader)).with_context(unreadable)? {
                py.check_signals()?;
                batches.push(batch);
            }
            Ok(Self(table::Frame { schema: reader.schema(), batches }))
        })
    }

    /// Each column is a name, a kind and its data, as `columns` gives them.
    #[staticmethod]
    fn from_columns(columns: Vec<(String, String, Bound<PyAny>)>) -> PyResult<Self> {
        guarded(|| {
            let column = |(name, kind, data): &(String, String, _)| {
                let array = columns::to_arrow(kind, data).with_context(|| format!("the column {name}"))?;
                Ok((name.clone(), array, true))
            };
            let columns = columns.iter().map(column).collect::<Result<Vec<_>>>()?;
            Ok(Self::of_batch(RecordBatch::try_from_iter_with_nullable(columns)?))
        })
    }

    /// The names, kinds and data of the columns. A kind is NumPy's name for the type of a bytearray's values, or else
    /// `text`, `category`, `vectors` or `objects`.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Columns<'py>> {
        guarded(|| {
            let fields = self.0.schema.fields();
            let column = |at: usize| {
                let pieces = Vec::from_iter(self.0.batches.iter().map(|batch| batch.column(at)));
                columns::to_python(py, fields[at].data_type(), &pieces)
            };
            let (kinds, data): (Vec<_>, Vec<_>) = (0..fields.len()).map(column).collect::<Result<_>>()?;
            let names = fields.iter().map(|field| field.name());
            Ok((PyTuple::new(py, names)?, PyTuple::new(py, kinds)?, PyTuple::new(py, data)?))
        })
    }

    /// The first rows of this frame, with the columns of `other` after its own.
    fn beside(&self, other: &Self) -> PyResult<Self> {
        guarded(|| Ok(Self(self.0.beside(&other.0)?)))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer ignore the request, and leave any cast to the consumer.
        drop(requested_schema);
        let reader = RecordBatchIterator::new(self.0.batches.clone().into_iter().map(Ok), self.0.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    fn __len__(&self) -> usize {
        self.0.rows()
    }

    fn __repr__(&self) -> String {
        let names = Vec::from_iter(self.0.schema.fields().iter().map(|field| field.name().as_str()));
        format!("<alsike.Frame of {} rows: {}>", self.0.rows(), names.join(", "))
    }
}
