//! A model in memory, and the lists that it gives.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use alsike_api::live::Served;
use alsike_api::requests::{self, Answer, AudienceRequest, Id, ListRequest, Subjects};
use alsike_api::requests::{PopularRequest, PredictRequest, SimilarRequest};
use alsike_engine::ids::{Ids, User};
use alsike_store::lists::{Format, ranked_users};
use anyhow::{Result, anyhow, bail};
use arrow_array::RecordBatch;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};
use serde::Deserialize;

use crate::errors::guarded;
use crate::flags::Table;
use crate::frame::Frame;
use crate::ids::{IdColumns, text_array};
use crate::json::json;
use crate::requests::body;
use crate::search::Searcher;
use crate::{task, threads, training};

#[pyclass(frozen, module = "alsike._native")]
pub struct Model {
    pub served: Arc<Served>,
    ids: IdColumns,
    searcher: Searcher,
}

/// A frame, and the ids of a request that the model does not know.
type Listed = (Frame, Vec<String>);

type Floats<'py> = Bound<'py, PyByteArray>;

enum Users {
    All,
    These(Ids),
    InTable(Table),
    OfEvents(Table),
}

fn request(route: &str, body: &[u8]) -> Result<Box<dyn ListRequest + Send>> {
    Ok(match route {
        "predict" => Box::new(requests::parse::<PredictRequest>(body)?),
        "similar" => Box::new(requests::parse::<SimilarRequest>(body)?),
        "popular" => Box::new(requests::parse::<PopularRequest>(body)?),
        _ => bail!("there is no list called {route}"),
    })
}

fn texts(ids: &[&Id]) -> Vec<String> {
    ids.iter().map(|id| id.text().into()).collect()
}

fn user_ids(users: &Bound<PyAny>) -> Result<Ids> {
    let ids = Vec::<Id>::deserialize(json("users", users)?).map_err(|error| anyhow!("users: {error}"))?;
    let mut distinct = Ids::default();
    ids.iter().for_each(|id| _ = distinct.intern(&id.text()));
    Ok(distinct)
}

impl Model {
    pub fn new(served: Arc<Served>) -> Self {
        Self { ids: IdColumns::of(&served), served, searcher: Searcher::default() }
    }

    fn listed(&self, answer: Answer) -> Result<Listed> {
        let unknown = texts(&answer.question.unknown_items);
        Ok((Frame(self.ids.restore(vec![answer.into_rows()?])?), unknown))
    }

    /// Deleted users are left out, as they are of an export.
    fn rows(&self, of_users: bool) -> Vec<usize> {
        let model = self.served.recommender.model();
        match of_users {
            true => (0..model.users.len()).filter(|&row| !self.served.is_forgotten(User(row as u32))).collect(),
            false => (0..model.factors.items.factors.rows()).collect(),
        }
    }
}

#[pymethods]
impl Model {
    /// One list, of the route `predict`, `similar` or `popular`.
    fn list(&self, py: Python, route: &str, own: &Bound<PyDict>, options: &Bound<PyDict>) -> PyResult<Listed> {
        guarded(|| {
            let body = body(own, Some(options))?;
            py.detach(|| threads::here(|| self.listed(request(route, &body)?.question(&self.served)?.answer()?)))
        })
    }

    /// A list for each user. `who` is a kind, which is `all`, `ids`, `table` or `events`, and the value for it.
    fn lists(
        &self,
        own: &Bound<PyDict>,
        options: &Bound<PyDict>,
        who: (String, Bound<PyAny>),
        threads: Option<i64>,
        show: Option<&Bound<PyAny>>,
    ) -> PyResult<Listed> {
        guarded(|| {
            let request: PredictRequest = requests::parse(&body(own, Some(options))?)?;
            let users = match who.0.as_str() {
                "ids" => Users::These(user_ids(&who.1)?),
                "table" => Users::InTable(Table::new("users", &who.1)?),
                "events" => Users::OfEvents(Table::new("histories", &who.1)?),
                _ => Users::All,
            };
            let served = self.served.clone();
            let ids = self.ids.clone();
            let pool = if threads.is_some() { threads::own(threads)? } else { threads::shared()? };
            task::run(own.py(), pool, show, move |task| {
                let question = request.question(&served)?;
                let subjects = match users {
                    Users::All => served.users().into(),
                    Users::These(users) => users.into(),
                    Users::InTable(table) => Subjects::listed(&table.path, &question.param_names()?)?,
                    Users::OfEvents(table) => Subjects::read(&served, std::slice::from_ref(&table.path))?,
                };
                let done = Arc::<AtomicU64>::default();
                task.follow("Ranking", done.clone(), Some(subjects.lists() as u64));
                let batches = question.rows_for(&subjects, &|ranked| {
                    done.fetch_add(ranked as u64, Ordering::Relaxed);
                    task.end_if_cancelled();
                })?;
                Ok((Frame(ids.restore(batches)?), texts(&question.unknown_items)))
            })
        })
    }

    fn search(
        slf: Py<Self>,
        own: &Bound<PyDict>,
        options: &Bound<PyDict>,
        image: Option<Vec<u8>>,
        allowed: (Vec<String>, Vec<PathBuf>),
    ) -> PyResult<Listed> {
        guarded(|| {
            let request = requests::parse(&body(own, Some(options))?)?;
            task::run(own.py(), threads::shared()?, None, move |_| {
                let model = slf.get();
                model.listed(model.searcher.answer(&model.served, &request, image.as_deref(), allowed)?)
            })
        })
    }

    fn audience(&self, py: Python, own: &Bound<PyDict>) -> PyResult<Listed> {
        guarded(|| {
            let request: AudienceRequest = requests::parse(&body(own, None)?)?;
            let served = self.served.clone();
            let ids = self.ids.clone();
            task::run(py, threads::shared()?, None, move |_| {
                let audience = served.audience(&request)?;
                Ok((
                    Frame(ids.restore(vec![ranked_users(Format::Parquet, &audience.ranked())?])?),
                    texts(&audience.unknown_items),
                ))
            })
        })
    }

    /// One column: the id of each row of [`factors`](Self::factors).
    fn ids(&self, of_users: bool) -> PyResult<Frame> {
        guarded(|| {
            let model = self.served.recommender.model();
            let (name, ids) = if of_users { ("user_id", &model.users) } else { ("item_id", &model.items) };
            let ids = text_array(self.rows(of_users).into_iter().map(|row| ids.get(row as u32)));
            Ok(Frame(self.ids.restore(vec![RecordBatch::try_from_iter([(name, ids)])?])?))
        })
    }

    /// The factors and the biases as 32-bit floats, a row after another. An implicit model has no biases.
    fn factors<'py>(&self, py: Python<'py>, of_users: bool) -> PyResult<(Floats<'py>, Floats<'py>)> {
        guarded(|| {
            let factors = &self.served.recommender.model().factors;
            let side = if of_users { &factors.users } else { &factors.items };
            let rows = self.rows(of_users);
            let width = size_of::<f32>() * side.factors.width();
            let vectors = PyByteArray::new_with(py, width * rows.len(), |bytes| {
                for (target, &row) in bytes.chunks_exact_mut(width).zip(&rows) {
                    target.copy_from_slice(bytemuck::cast_slice(side.factors.values(row)));
                }
                Ok(())
            })?;
            let biases = Vec::from_iter(rows.iter().filter_map(|&row| side.biases.get(row).copied()));
            Ok((vectors, PyByteArray::new(py, bytemuck::cast_slice(&biases))))
        })
    }

    /// As JSON.
    fn manifest(&self) -> PyResult<String> {
        guarded(|| Ok(serde_json::to_string(&*self.served.manifest)?))
    }

    fn save(&self, py: Python, models: PathBuf, state: Option<PathBuf>, force: bool) -> PyResult<String> {
        guarded(|| training::save(py, self, models, state, force))
    }
}
