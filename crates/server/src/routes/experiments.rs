//! Experiments on scenarios.

use alsike_api::results::Report;
use alsike_api::storefront::{Edit, ExperimentReply, ExperimentRequest, Refusal};
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::handler::{PathId, Reply, Shared, json};
use super::scenarios::{Deleted, apply};
use crate::app::App;
use crate::body::Body;
use crate::error::ApiError;
use crate::recording;

#[derive(Serialize, ToSchema)]
struct Experiments<'a> {
    /// By name.
    experiments: Vec<ExperimentReply<'a>>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Promotion {
    /// The default is the winner.
    variant: Option<String>,
}

fn reply(app: &App, name: &str) -> Reply {
    let served = app.served();
    let experiment = served.storefront.experiments.get(name).ok_or_else(|| Refusal::no_experiment(name))?;
    app.memory.share().into_json_reply(&experiment.reply(name))
}

/// List the experiments
#[utoipa::path(get, path = "/experiments", tag = "Storefront", responses((status = 200, description = "All of them", body = Experiments)))]
pub(crate) async fn list_experiments(State(app): Shared) -> Reply {
    let served = app.served();
    let experiments = served.storefront.experiments.iter().map(|(name, experiment)| experiment.reply(name));
    app.memory.share().into_json_reply(&Experiments { experiments: experiments.collect() })
}

/// Read an experiment
#[utoipa::path(get, path = "/experiments/{name}", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "The experiment", body = ExperimentReply)))]
pub(crate) async fn get_experiment(State(app): Shared, PathId(name): PathId) -> Reply {
    reply(&app, &name)
}

/// Start an experiment on a scenario
///
/// Sending the same one again changes nothing. Its variants, shares and goal cannot be changed while it runs.
#[utoipa::path(put, path = "/experiments/{name}", tag = "Storefront", params(("name" = String, Path)), request_body = ExperimentRequest, responses((status = 200, description = "It runs", body = ExperimentReply), (status = 409, description = "The name is taken, or the scenario is under test already", body = ApiError)))]
pub(crate) async fn put_experiment(State(app): Shared, PathId(name): PathId, body: Body) -> Reply {
    apply(&app, Edit::start_experiment(&name, &body)?).await?;
    reply(&app, &name)
}

/// Delete an experiment and its results
#[utoipa::path(delete, path = "/experiments/{name}", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "It is gone", body = Deleted)))]
pub(crate) async fn delete_experiment(State(app): Shared, PathId(name): PathId) -> Reply {
    let deleted = app.served().storefront.experiments.contains_key(&name);
    apply(&app, Edit::delete_experiment(&name)).await?;
    Ok(json(&Deleted { name: &name, deleted }))
}

/// Read who wins an experiment
///
/// Its intervals hold however often you look, so you may stop as soon as there is a winner.
#[utoipa::path(get, path = "/experiments/{name}/report", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "The report", body = Report)))]
pub(crate) async fn experiment_report(State(app): Shared, PathId(name): PathId) -> Reply {
    Ok(json(&app.chore(move |app| Ok(recording::results(app)?.experiment_report(&name)?)).await?))
}

/// Stop an experiment, and keep its report
///
/// Everyone gets the scenario as it is saved again.
#[utoipa::path(post, path = "/experiments/{name}/stop", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "It has ended", body = ExperimentReply)))]
pub(crate) async fn stop_experiment(State(app): Shared, PathId(name): PathId) -> Reply {
    let stopped = name.clone();
    apply(&app, app.chore(move |app| Ok(recording::results(app)?.stopping(&stopped)?)).await?).await?;
    reply(&app, &name)
}

/// Stop an experiment, and make its winner the scenario
#[utoipa::path(post, path = "/experiments/{name}/promote", tag = "Storefront", params(("name" = String, Path)), request_body = Promotion, responses((status = 200, description = "It has ended", body = ExperimentReply), (status = 409, description = "There is no winner, or the change would break something", body = ApiError)))]
pub(crate) async fn promote_experiment(State(app): Shared, PathId(name): PathId, mut body: Body) -> Reply {
    let Promotion { variant } = if body.is_empty() { Promotion::default() } else { body.parse()? };
    let promoted = name.clone();
    apply(&app, app.chore(move |app| Ok(recording::results(app)?.promoting(&promoted, variant)?)).await?).await?;
    reply(&app, &name)
}
