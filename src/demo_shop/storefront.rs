//! The demo's scenarios, and an experiment with simulated shoppers.

use alsike_api::Deployment;
use alsike_api::requests::{Amount, EventsRequest, HistoryEntry, Id, ReportedEvent};
use alsike_api::results::Recorder;
use alsike_api::storefront::{Edit, PageRequest, Row};
use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::pictures::COLOURS;
use super::{FIRST_ITEM, SHELVES, item_id};

const SHOPPERS: usize = 3000;
const PRODUCTS: usize = SHELVES[0].1.len();
/// The chance that a shopper clicks on an item of their hobby, and on any other, and then buys it.
const CLICKS: [f64; 2] = [0.1, 0.02];
const PURCHASES: f64 = 0.3;

/// What a shopper with this `hobby` does with a row.
fn visit(random: &mut Xoshiro256PlusPlus, shopper: &Id, hobby: usize, row: &Row) -> Result<Vec<ReportedEvent>> {
    let mut events = Vec::new();
    for (id, _) in row.answer.items() {
        let product = (id.parse::<usize>()? - FIRST_ITEM) / COLOURS.len();
        let shelf = product / PRODUCTS;
        let event = |name: &str| ReportedEvent {
            event: Some(name.into()),
            list_id: Some(row.list_id.to_string().into()),
            ..ReportedEvent::new(shopper.clone(), id)
        };
        if random.random_bool(CLICKS[usize::from(shelf != hobby)]) {
            events.push(event("view"));
            let revenue = Some(Amount(SHELVES[shelf].1[product % PRODUCTS].1.into()));
            events.extend(random.random_bool(PURCHASES).then(|| ReportedEvent { revenue, ..event("purchase") }));
        }
    }
    Ok(events)
}

pub fn create(deployment: &Deployment) -> Result<()> {
    let scenarios: Map<String, Value> = serde_json::from_str(include_str!("scenarios.json"))?;
    for (name, scenario) in scenarios {
        deployment.edit_storefront(&Edit::save_scenario(&name, scenario.to_string().as_bytes())?)?;
    }
    let experiment = json!({
        "scenario": "home",
        "variants": [{"name": "bestsellers", "list": "popular"}, {"name": "personal"}],
        "description": "These shoppers are simulated. The figures show how a report reads, and say nothing about a real shop.",
    });
    deployment.edit_storefront(&Edit::start_experiment("simulated-shoppers", experiment.to_string().as_bytes())?)?;

    let versions = deployment.load_versions()?;
    let recorder = Recorder::new(&deployment.state_location);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut events = Vec::new();
    for number in 1..=SHOPPERS {
        let shopper = Id::from(format!("simulated-{number}"));
        let hobby = random.random_range(0..SHELVES.len());
        let mut seen =
            || item_id(hobby, random.random_range(0..PRODUCTS), random.random_range(0..COLOURS.len())) as i64;
        let request = PageRequest {
            scenarios: vec!["home".into()],
            user_id: Some(shopper.clone()),
            history: Some([seen(), seen()].map(|item| HistoryEntry::Item(item.into())).into()),
            ..PageRequest::default()
        };
        let page = versions.page(&request)?.answer()?;
        recorder.record(page.shown());
        events.extend(visit(&mut random, &shopper, hobby, &page.rows[0])?);
    }
    recorder.close()?;
    deployment.state()?.add_events(&[&EventsRequest { events }.checked(&versions.current)?])?;
    Ok(())
}
