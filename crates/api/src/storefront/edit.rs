//! Changes to scenarios and experiments. Each is checked against all the others, under the state's lock.

use std::collections::BTreeSet;

use alsike_state::{Documents, State, now, secret};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::experiment::{Experiment, ExperimentRequest, Running};
use super::scenario::Scenario;
use super::shape::Shapes;
use super::{EXPERIMENT, SCENARIO, Storefront, TOKEN_KEY, key};
use crate::requests::options::keys_of;
use crate::requests::{self, Invalid};

const MAX_NAME_BYTES: usize = 64;
const MAX_DOCUMENT_BYTES: usize = 256 << 10;
const MAX_DOCUMENTS: usize = 2000;
const MAX_ALL_BYTES: usize = 16 << 20;
/// Each is a whole model in every server's memory.
const MAX_NAMED_VERSIONS: usize = 4;
/// What a reply adds to an experiment. A client may send it back.
const REPLY_KEYS: [&str; 5] = ["name", "status", "started", "ended", "promoted"];

/// Why a storefront stays as it is.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no {kind} `{name}`")]
    Missing { kind: &'static str, name: String },
    #[error("{0}")]
    Conflict(String),
}

impl Refusal {
    pub fn no_scenario(name: &str) -> Self {
        Self::Missing { kind: SCENARIO, name: name.into() }
    }

    pub fn no_experiment(name: &str) -> Self {
        Self::Missing { kind: EXPERIMENT, name: name.into() }
    }
}

/// Names go into paths, the labels of metrics and files as they are.
pub(super) fn check_name(place: &str, name: &str) -> Result<(), Invalid> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_. ".contains(letter);
    match name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain) {
        true => Ok(()),
        false => Err(Invalid::at(
            place,
            "must start with a letter or digit, and have at most 64 of those, spaces, `-`, `_` and `.`",
        )),
    }
}

fn object(name: &str, body: &[u8]) -> Result<Map<String, Json>, Invalid> {
    check_name("name", name)?;
    if body.len() > MAX_DOCUMENT_BYTES {
        return Err(Invalid::at("", "a scenario or an experiment may take at most 256 KiB"));
    }
    requests::parse(body)
}

enum Change {
    MakeTokenKey,
    SaveScenario(Map<String, Json>),
    DeleteScenario,
    Start(ExperimentRequest),
    End { started: i64, report: Json, promoted: Option<String> },
    DeleteExperiment,
}

/// One change to a storefront.
pub struct Edit {
    name: String,
    change: Change,
}

impl Edit {
    /// Every other edit does this too.
    pub fn make_token_key() -> Self {
        Self { name: String::new(), change: Change::MakeTokenKey }
    }

    /// `body` is the JSON of a [`ScenarioRequest`](super::ScenarioRequest).
    pub fn save_scenario(name: &str, body: &[u8]) -> Result<Self, Invalid> {
        let mut saved = object(name, body)?;
        saved.remove("name");
        Ok(Self { name: name.into(), change: Change::SaveScenario(Scenario::new(saved)?.saved) })
    }

    pub fn delete_scenario(name: &str) -> Self {
        Self { name: name.into(), change: Change::DeleteScenario }
    }

    /// `body` is the JSON of an [`ExperimentRequest`].
    pub fn start_experiment(name: &str, body: &[u8]) -> Result<Self, Invalid> {
        let mut sent = object(name, body)?;
        sent.retain(|key, _| !REPLY_KEYS.contains(&key.as_str()));
        let known = keys_of::<ExperimentRequest>();
        if let Some(unknown) = sent.keys().find(|key| !known.contains(key)) {
            return Err(Invalid::at(unknown, "is not a key of an experiment"));
        }
        let request = ExperimentRequest::deserialize(sent).map_err(|error| Invalid::at("", error))?;
        Ok(Self { name: name.into(), change: Change::Start(request) })
    }

    /// Ends the experiment with its last report, and perhaps makes a variant the scenario.
    pub(crate) fn end_experiment(name: &str, started: i64, report: Json, promoted: Option<String>) -> Self {
        Self { name: name.into(), change: Change::End { started, report, promoted } }
    }

    /// Its results go with it.
    pub fn delete_experiment(name: &str) -> Self {
        Self { name: name.into(), change: Change::DeleteExperiment }
    }

    /// The versions that have to be known to check it, beside those that the storefront names already.
    pub(crate) fn named_versions(&self, storefront: &Storefront) -> BTreeSet<String> {
        let objects = match &self.change {
            Change::SaveScenario(saved) => std::slice::from_ref(saved),
            Change::Start(request) => &request.variants,
            Change::End { .. } => storefront.experiments.get(&self.name).map_or(&[][..], |it| &it.request.variants),
            _ => &[],
        };
        objects.iter().filter_map(|object| Some(object.get("model_version")?.as_str()?.into())).collect()
    }

    /// Stores the change, unless it is refused.
    pub fn apply(&self, state: &mut State, shapes: &Shapes) -> alsike_state::Result<Result<(), Refusal>> {
        let mut outcome = Ok(None);
        state.edit_documents(|documents| {
            let mut edited = documents.clone();
            outcome = self.edit(&mut edited, shapes);
            if outcome.is_ok() {
                *documents = edited;
            }
        })?;
        outcome.iter().flatten().try_for_each(|&ended| state.drop_assignments(ended))?;
        Ok(outcome.map(drop))
    }

    /// Gives the id of an experiment that no longer runs.
    fn edit(&self, documents: &mut Documents, shapes: &Shapes) -> Result<Option<i64>, Refusal> {
        let before = Storefront::new(documents);
        documents.entry(key(TOKEN_KEY.0, TOKEN_KEY.1)).or_insert_with(secret::<32>);
        let name = &self.name;
        let experiment = || before.experiments.get(name).ok_or_else(|| Refusal::no_experiment(name));
        let mut ended = None;
        match &self.change {
            Change::MakeTokenKey => return Ok(None),
            Change::SaveScenario(saved) => save_scenario(documents, &before, name, saved)?,
            Change::DeleteScenario => {
                before.check_not_under_test(name)?;
                documents.remove(&key(SCENARIO, name));
            }
            Change::Start(request) => start(documents, &before, name, request)?,
            Change::End { started, report, promoted } => {
                let experiment = Some(experiment()?).filter(|it| it.started == *started);
                let experiment = experiment.ok_or_else(|| Refusal::no_experiment(name))?;
                end(documents, &before, name, experiment.clone(), (report, promoted), shapes)?;
                ended = Some(*started);
            }
            Change::DeleteExperiment => {
                ended = experiment().ok().map(|it| it.started);
                documents.remove(&key(EXPERIMENT, name));
            }
        }
        self.check(&before, &Storefront::new(documents), shapes)?;
        let bytes: usize = documents.values().map(String::len).sum();
        match ended.is_some() || documents.len() <= MAX_DOCUMENTS && bytes <= MAX_ALL_BYTES {
            true => Ok(ended),
            false => Err(Refusal::Conflict(format!(
                "there may be {MAX_DOCUMENTS} scenarios and experiments, of 16 MiB in all; delete some first"
            ))),
        }
    }

    /// What was broken already may stay so, or it could not be mended one piece at a time.
    fn check(&self, before: &Storefront, after: &Storefront, shapes: &Shapes) -> Result<(), Refusal> {
        if let Change::SaveScenario(_) = self.change {
            shapes.check(after, &after.scenarios[&self.name])?;
        }
        let known = before.faults(shapes);
        if let Some((label, fault)) = after.faults(shapes).into_iter().find(|(label, _)| !known.contains_key(label)) {
            return Err(match self.change {
                Change::Start(_) => Invalid::at("", format!("{label}: {fault}")).into(),
                _ => Refusal::Conflict(format!("that would break {label} ({fault})")),
            });
        }
        match after.named_versions().len() <= MAX_NAMED_VERSIONS {
            true => Ok(()),
            false => {
                Err(Invalid::at("model_version", format!("at most {MAX_NAMED_VERSIONS} may be named at a time")).into())
            }
        }
    }
}

impl Storefront {
    fn check_not_under_test(&self, scenario: &str) -> Result<(), Refusal> {
        self.running.get(scenario).map_or(Ok(()), |Running { name, .. }| {
            Err(Refusal::Conflict(format!(
                "the experiment `{name}` is running on the scenario `{scenario}`; stop it first"
            )))
        })
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is text")
}

/// Under an experiment, a change has to reach all variants or none, for the comparison to stay fair.
fn save_scenario(
    documents: &mut Documents,
    before: &Storefront,
    name: &str,
    saved: &Map<String, Json>,
) -> Result<(), Refusal> {
    if let Some(running) = before.running.get(name) {
        let conflict =
            |fault| Refusal::Conflict(format!("that would break the experiment `{}` ({fault})", running.name));
        let scenario = Scenario::new(saved.clone())?;
        let edited = Running::new(&running.name, &before.experiments[&running.name], &scenario);
        let edited = edited.map_err(|fault| conflict(fault.to_string()))?;
        for key in saved.keys().chain(before.scenarios[name].saved.keys()) {
            let pairs = running.variants.iter().zip(&edited.variants);
            let changed = pairs.filter(|(old, new)| old.scenario.saved.get(key) != new.scenario.saved.get(key)).count();
            if changed != 0 && changed != running.variants.len() {
                return Err(conflict(format!("`{key}` would change for some variants alone, which would bias it")));
            }
        }
    }
    documents.insert(key(SCENARIO, name), json(saved));
    Ok(())
}

fn start(
    documents: &mut Documents,
    before: &Storefront,
    name: &str,
    request: &ExperimentRequest,
) -> Result<(), Refusal> {
    let missing = || Invalid::at("scenario", format!("there is no scenario `{}`", request.scenario));
    let started = before.experiments.values().map(|earlier| earlier.started + 1).fold(now(), i64::max);
    let new = Experiment { request: request.clone(), started, ended: None, promoted: None, report: None };
    Running::new(name, &new, before.scenarios.get(&request.scenario).ok_or_else(missing)?)?;
    let experiment = match before.experiments.get(name) {
        None => before.check_not_under_test(&request.scenario).map(|()| new)?,
        Some(old) if old.ended.is_some() => {
            return Err(Refusal::Conflict(format!(
                "the experiment `{name}` has ended; delete it, or take another name"
            )));
        }
        Some(old)
            if ExperimentRequest { description: old.request.description.clone(), ..request.clone() } == old.request =>
        {
            Experiment { started: old.started, ..new }
        }
        Some(_) => {
            return Err(Refusal::Conflict(format!(
                "the experiment `{name}` is running, and other variants, shares or goals would bias it; \
                 stop it and start another, or delete it and its results"
            )));
        }
    };
    documents.insert(key(EXPERIMENT, name), json(&experiment));
    Ok(())
}

fn end(
    documents: &mut Documents,
    before: &Storefront,
    name: &str,
    mut experiment: Experiment,
    (report, promoted): (&Json, &Option<String>),
    shapes: &Shapes,
) -> Result<(), Refusal> {
    let request = &experiment.request;
    // Promoting the same variant again, as a retry does, must not undo later changes to the scenario.
    if let Some(variant) = promoted.as_ref().filter(|_| *promoted != experiment.promoted) {
        if let Some(earlier) = &experiment.promoted {
            return Err(Refusal::Conflict(format!("the variant `{earlier}` has been promoted already")));
        }
        if experiment.ended.is_some() {
            before.check_not_under_test(&request.scenario)?;
        }
        let unknown = || Invalid::at("variant", format!("the experiment has no variant `{variant}`"));
        let at = request.names()?.iter().position(|name| name == variant).ok_or_else(unknown)?;
        let scenario =
            before.scenarios.get(&request.scenario).ok_or_else(|| Refusal::no_scenario(&request.scenario))?;
        let mut saved = request.variant(at, scenario)?.saved;
        // The version in service needs no naming, which would keep the scenario from following later ones.
        saved.retain(|key, value| key != "model_version" || *value != *shapes.current_version);
        documents.insert(key(SCENARIO, &request.scenario), json(&saved));
        experiment.promoted = promoted.clone();
    }
    experiment.ended.get_or_insert_with(now);
    experiment.report.get_or_insert_with(|| report.clone());
    documents.insert(key(EXPERIMENT, name), json(&experiment));
    Ok(())
}
