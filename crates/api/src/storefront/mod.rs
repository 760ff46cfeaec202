//! Scenarios, the pages that are made of them, and experiments on them.
//!
//! A scenario is a saved request. It lives in the live state, so every replica has it, under every version.
//!
//! ```
//! # use alsike_api::Deployment;
//! # use alsike_api::train::{Recipe, TrainOptions};
//! use alsike_api::storefront::{Edit, PageRequest, Versions};
//! # let folder = tempfile::tempdir()?;
//! # let events = folder.path().join("events.csv");
//! # std::fs::write(&events, "user_id,item_id\n1,tea\n1,milk\n2,milk\n2,bread\n3,bread\n3,jam\n")?;
//! # let deployment = Deployment::open(folder.path().join("models"), None)?;
//! # deployment.train(&TrainOptions { recipe: Recipe::for_events(events), ..TrainOptions::default() }, &|_| {})?;
//!
//! let scenario = br#"{"list": "popular", "num_recommendations": 2, "pin": [{"item_id": "jam", "position": 1}]}"#;
//! deployment.edit_storefront(&Edit::save_scenario("home", scenario)?)?;
//!
//! let versions: Versions = deployment.load_versions()?;
//! let request = PageRequest { scenarios: vec!["home".into()], ..PageRequest::default() };
//! let page = versions.page(&request)?.answer()?;
//! assert_eq!(page.rows[0].answer.items().next().map(|(item, _)| item), Some("jam"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod edit;
mod experiment;
mod needs;
mod page;
mod preview;
mod scenario;
mod shape;
mod tokens;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use alsike_state::Documents;

pub use edit::{Edit, Refusal};
pub use experiment::{Experiment, ExperimentReply, ExperimentRequest, Goal, Running, draw};
pub use page::{Embed, Page, PageAnswer, PageReply, PageRequest, Row};
pub use preview::{Preview, PreviewRequest};
pub use scenario::{ListKind, Scenario, ScenarioRequest};
pub use shape::{Shape, Shapes};
pub use tokens::{Claims, TOKEN_SECONDS, TokenKey, new_visitor};
pub use versions::Versions;

const SCENARIO: &str = "scenario";
const EXPERIMENT: &str = "experiment";
const TOKEN_KEY: (&str, &str) = ("key", "tokens");

fn key(kind: &str, name: &str) -> (String, String) {
    (kind.into(), name.into())
}

/// All that is saved for a shop's pages.
#[derive(Default)]
pub struct Storefront {
    pub scenarios: BTreeMap<String, Scenario>,
    pub experiments: BTreeMap<String, Experiment>,
    /// By the name of their scenario.
    running: BTreeMap<String, Running>,
    /// There is one from the first change to a storefront on.
    pub token_key: Option<TokenKey>,
}

impl Storefront {
    /// A document that cannot be read is left out, so that it does not take the others with it.
    pub(crate) fn new(documents: &Documents) -> Self {
        let of_kind = |wanted| documents.iter().filter(move |((kind, _), _)| kind == wanted);
        let scenarios: BTreeMap<_, _> = of_kind(SCENARIO)
            .filter_map(|((_, name), body)| Some((name.clone(), Scenario::new(serde_json::from_str(body).ok()?).ok()?)))
            .collect();
        let experiments: BTreeMap<String, Experiment> = of_kind(EXPERIMENT)
            .filter_map(|((_, name), body)| Some((name.clone(), serde_json::from_str(body).ok()?)))
            .collect();
        let running = experiments.iter().filter(|(_, it)| it.ended.is_none()).filter_map(|(name, experiment)| {
            let scenario = &experiment.request.scenario;
            let mut running = Running::new(name, experiment, scenarios.get(scenario)?).ok()?;
            let requests =
                running.variants.iter().flat_map(|it| it.scenario.with_fills(&scenarios).unwrap_or_default());
            requests.for_each(|request| running.needs.add(request));
            Some((scenario.clone(), running))
        });
        let token_key = documents.get(&key(TOKEN_KEY.0, TOKEN_KEY.1)).and_then(|secret| TokenKey::new(secret));
        Self { running: running.collect(), scenarios, experiments, token_key }
    }

    pub fn running(&self) -> impl Iterator<Item = &Running> {
        self.running.values()
    }

    /// Every request that a page may make, with a name for it: the scenarios, and the variants of those under test.
    fn requests(&self) -> impl Iterator<Item = (String, &Scenario)> {
        let saved = self.scenarios.iter().map(|(name, scenario)| (format!("the scenario `{name}`"), scenario));
        saved.chain(self.running().flat_map(|running| {
            let label = |name| format!("the variant `{name}` of the experiment `{}`", running.name);
            running.variants.iter().map(move |variant| (label(&variant.name), &variant.scenario))
        }))
    }

    /// The versions that scenarios and running experiments name.
    pub fn named_versions(&self) -> BTreeSet<String> {
        self.requests().filter_map(|(_, scenario)| scenario.request.model_version.clone()).collect()
    }

    /// Why each request that cannot be answered cannot.
    fn faults(&self, shapes: &Shapes) -> BTreeMap<String, String> {
        let fault = |(label, scenario)| Some((label, shapes.check(self, scenario).err()?.to_string()));
        self.requests().filter_map(fault).collect()
    }

    /// The first request that works with `before` in service, and would not with `after`.
    pub(crate) fn broken_by(&self, before: Option<Shape>, after: Shape) -> Option<String> {
        let faults = |current| self.faults(&Shapes { current, current_version: String::new(), named: BTreeMap::new() });
        let known = before.map(faults).unwrap_or_default();
        let pinned: BTreeSet<_> =
            self.requests().filter(|it| it.1.request.model_version.is_some()).map(|it| it.0).collect();
        let mut new =
            faults(after).into_iter().filter(|(label, _)| !known.contains_key(label) && !pinned.contains(label));
        new.next().map(|(label, fault)| format!("it would break {label} ({fault})"))
    }
}
