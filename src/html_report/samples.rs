//! A few users' histories beside their lists.

use alsike_engine::catalog::{Catalog, Column, Value};
use alsike_engine::ids::Item;
use alsike_engine::model::Model;
use alsike_trainer::evaluate::SampleList;
use maud::{Markup, html};

use crate::summary::counted;

/// Endings of the names of fields that hold titles, the likeliest first.
const TITLE_NAMES: [&str; 3] = ["title", "name", "description"];
const PICTURE_ENDINGS: [&str; 6] = [".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif"];

pub fn section(samples: &[SampleList], model: &Model) -> Markup {
    let titles = model.catalog.as_deref().and_then(title_column);
    let name = |item: Item| match titles.map(|column| column.get(item.row())) {
        Some(Value::Text(title)) => title,
        _ => model.items.get(item.0),
    };
    html! {
        @if !samples.is_empty() {
            section #samples {
                h2 { "Sample lists" }
                p.note { "Users taken at even steps, not for their results. A tick marks an item that was held out." }
                div.columns {
                    @for sample in samples {
                        article {
                            h3 { "User " (sample.user) }
                            div {
                                h4 { (sample.history.len()) " of " (counted(sample.history_length, "past item")) }
                                ul { @for &item in &sample.history { li { (name(item)) } } }
                            }
                            div {
                                h4 { "Recommended" }
                                ol { @for &(item, is_hit) in &sample.list { li.hit[is_hit] { (name(item)) } } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The first text field with a telling name, or else the first that tells most items apart.
fn title_column(catalog: &Catalog) -> Option<&Column> {
    let candidates = catalog.fields.iter().filter_map(|field| {
        let Column::Text { words, .. } = &*field.column else { return None };
        let is_prose = words.iter().next().is_some_and(|word| !is_address(word));
        is_prose.then(|| (field.name.to_lowercase(), 2 * words.len() > catalog.ids.len(), &*field.column))
    });
    let ranked = candidates.filter_map(|(name, is_distinct, column)| {
        let by_name = TITLE_NAMES.iter().position(|ending| name.ends_with(ending));
        (is_distinct || by_name.is_some()).then_some(((!is_distinct, by_name.unwrap_or(TITLE_NAMES.len())), column))
    });
    ranked.min_by_key(|&(rank, _)| rank).map(|(_, column)| column)
}

fn is_address(text: &str) -> bool {
    let text = text.to_lowercase();
    text.contains("://") || text.starts_with("data:") || PICTURE_ENDINGS.iter().any(|ending| text.ends_with(ending))
}
