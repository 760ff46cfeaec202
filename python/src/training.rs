//! `train`, `evaluate`, `preview` and `load`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike::commands::{evaluate as evaluation, train as training};
use alsike::flags::{ModelFlags, SparkFlags};
use alsike::{html_report, narrator, progress, summary};
use alsike_api::Deployment;
use alsike_api::train::{Progress, train_in_memory};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::guarded;
use crate::flags::{Parsed, parse};
use crate::model::Model;
use crate::spelling::spelled;
use crate::task::{self, Task};
use crate::threads;

fn tell(task: &Task, deployment: &Deployment, step: Progress) {
    match step {
        Progress::Reading { bytes, total } => task.follow("Reading", bytes.clone(), total),
        Progress::Trainer(step) => {
            let (caption, done, total) = progress::caption(step);
            task.follow(caption, Arc::new(AtomicU64::new(done)), total);
        }
        _ => task.say(&narrator::text(step, deployment)),
    }
}

/// The model, and what training said. It is published if `options` name a model directory.
#[pyfunction]
pub fn train(
    py: Python,
    events: Vec<Bound<PyAny>>,
    options: &Bound<PyDict>,
    threads: Option<i64>,
    show: Option<&Bound<PyAny>>,
) -> PyResult<(Model, String)> {
    guarded(|| {
        let Parsed { args, frames } = parse::<training::Args>(("events", &events), options, None)?;
        let is_given = |keyword| PyResult::Ok(options.get_item(keyword)?.is_some_and(|value| !value.is_none()));
        let is_published = is_given("models")?;
        anyhow::ensure!(is_published || !is_given("state")?, "--state needs --models");
        task::run(py, threads::own(threads)?, show, move |task| {
            let _frames = frames;
            let (deployment, options) = args.checked()?;
            let observer = |step: Progress| {
                tell(task, &deployment, step);
                if is_published && matches!(step, Progress::Assembled(_)) {
                    task.commit();
                }
            };
            if !is_published {
                return Ok((Model::new(train_in_memory(&options, &observer)?), task.said()));
            }
            let version = deployment.train(&options, &observer)?.version;
            task.say(&summary::in_service(&version, &deployment));
            Ok((Model::new(deployment.load_version(&version)?), task.said()))
        })
    })
}

/// How the events would be read.
#[pyfunction]
pub fn preview(py: Python, events: Vec<Bound<PyAny>>, options: &Bound<PyDict>) -> PyResult<String> {
    guarded(|| {
        let Parsed { args, frames } = parse::<training::Args>(("events", &events), options, None)?;
        task::run(py, threads::shared()?, None, move |_| {
            let _frames = frames;
            let (deployment, options) = args.checked()?;
            let preview = deployment.preview(&options.recipe)?;
            let text = spelled(&summary::preview(&preview));
            preview.doubt.filter(|_| preview.is_whole).map_or(Ok(text), |doubt| Err(doubt.into()))
        })
    })
}

/// The report as JSON, as a table and as a page.
#[pyfunction]
pub fn evaluate(
    py: Python,
    events: Vec<Bound<PyAny>>,
    options: &Bound<PyDict>,
    threads: Option<i64>,
    show: Option<&Bound<PyAny>>,
) -> PyResult<(String, String, String)> {
    guarded(|| {
        let Parsed { args, frames } = parse::<evaluation::Args>(("events", &events), options, None)?;
        task::run(py, threads::own(threads)?, show, move |task| {
            let _frames = frames;
            let result = args.evaluate(|deployment, options| {
                let result = deployment.evaluate(options, &|step| tell(task, deployment, step));
                task.commit();
                result
            })?;
            let page = html_report::render(&result.report, &result.model);
            Ok((evaluation::json(&result)?, evaluation::table(&result.report), page))
        })
    })
}

#[derive(clap::Args)]
struct LoadFlags {
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

#[pyfunction]
pub fn load(py: Python, options: &Bound<PyDict>, version: Option<String>) -> PyResult<Model> {
    guarded(|| {
        let LoadFlags { models, spark } = parse(("", &[]), options, None)?.args;
        task::run(py, threads::shared()?, None, move |_| {
            let deployment = spark.applied_to(models.open()?)?;
            Ok(Model::new(version.map_or_else(|| deployment.load(), |version| deployment.load_version(&version))?))
        })
    })
}

/// Writes a model as a new version, puts that in service, and gives its name.
pub fn save(py: Python, model: &Model, models: PathBuf, state: Option<PathBuf>, force: bool) -> anyhow::Result<String> {
    let served = model.served.clone();
    task::run(py, threads::shared()?, None, move |task| {
        task.commit();
        Ok(Deployment::open(models, state.as_deref())?.publish(&served, force)?.version)
    })
}
