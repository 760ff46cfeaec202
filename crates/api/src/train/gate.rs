//! Keeps a version that looks like an accident out of service.

use alsike_engine::catalog::{Catalog, Field, Value};
use alsike_engine::ids::Ids;
use alsike_engine::quality::Measure;
use alsike_store::catalog::Listing;
use alsike_store::models::Manifest;
use alsike_trainer::Tuning;

use crate::availability::{describes, is_availability, is_described};

/// A catalogue may shrink by this share from one version to the next, or by one item.
const MOST_SHRINKING: f64 = 0.2;

/// The version in service.
pub(super) struct Incumbent {
    pub manifest: Manifest,
    pub catalog: Option<Catalog>,
}

pub(super) fn too_few_events(events: usize, incumbent: &Incumbent) -> Option<String> {
    let before = incumbent.manifest.events();
    let noun = if events == 1 { "event" } else { "events" };
    (2 * events < before)
        .then(|| format!("it comes from {events} {noun}, less than half the {before} of the version in service"))
}

pub(super) fn worse_than_baseline(tuning: &Tuning) -> Option<String> {
    let Tuning::Done(outcome) = tuning else { return None };
    let [low, high] = outcome.lead.interval();
    let (rival, measure) = match outcome.quality.model.values.contains_key(&Measure::Rmse) {
        true => ("biases alone, by RMSE", "squared error"),
        false => ("the popular list", "NDCG"),
    };
    let gap = format!("the gap in {measure} is {:.4} to {:.4}, at 95%", -high, -low);
    (high < 0.0).then(|| format!("on held-out events it is clearly worse than {rival} ({gap})"))
}

fn described(catalog: &Catalog) -> usize {
    (0..catalog.ids.len()).filter(|&row| is_described(catalog, row)).count()
}

/// `items` are those that have events now.
pub(super) fn lost_catalog(listing: Option<&Listing>, items: &Ids, incumbent: &Incumbent) -> Option<String> {
    let earlier = incumbent.catalog.as_ref()?;
    let spaces = incumbent.manifest.content.as_ref().map_or(&[][..], |content| &content.spaces);
    let before = described(earlier);
    let Some(listing) = listing else {
        return (before > 0 || !spaces.is_empty())
            .then(|| "it has no --catalog, and the version in service has one".into());
    };
    let catalog = &*listing.catalog;
    let now = described(catalog);
    let lost_field = earlier.fields.iter().find_map(|field| lost_field(field, earlier, catalog));
    let has_space = |name: &str| listing.embeddings.iter().flat_map(|it| &it.spaces).any(|space| space.name == name);
    let lost_space =
        || Some(format!("has lost the embeddings `{}`", spaces.iter().find(|it| !has_space(&it.name))?.name));
    let shrunk = || {
        (now + 1 < before && (now as f64) < (1.0 - MOST_SHRINKING) * before as f64)
            .then(|| format!("lists {now} items, against {before} in the version in service"))
    };
    // As when its ids are spelled another way, or it is another shop's.
    let replaced = || {
        let [before, now] = [earlier, catalog].map(|catalog| items.iter().filter(|id| describes(catalog, id)).count());
        (2 * now < before)
            .then(|| format!("covers {now} of the items with events, against {before} in the version in service"))
    };
    lost_field.or_else(lost_space).or_else(shrunk).or_else(replaced).map(|fault| format!("its catalogue {fault}"))
}

/// Filters that name the field would fail, or pass nothing.
fn lost_field(field: &Field, earlier: &Catalog, catalog: &Catalog) -> Option<String> {
    let has_values = |catalog: &Catalog, field: &Field| {
        (0..catalog.ids.len()).any(|row| field.column.get(row) != Value::Null && is_described(catalog, row))
    };
    let name = &field.name;
    let kind = field.column.kind();
    match catalog.field(name) {
        _ if !has_values(earlier, field) => None,
        Err(_) => Some(format!("has lost the field `{name}`")),
        Ok(later) if !has_values(catalog, later) && !is_availability(name) => {
            Some(format!("has no values left in the field `{name}`"))
        }
        Ok(later) if later.column.kind() != kind && !is_availability(name) => {
            Some(format!("has {} in the field `{name}`, which was {kind}", later.column.kind()))
        }
        Ok(_) => None,
    }
}
