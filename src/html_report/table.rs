//! Every measure of several ways to make lists.

use std::cmp::Ordering;

use alsike_engine::quality::{Measure, Metrics};
use maud::{Markup, html};

use super::{terms, verdict};
use crate::labels;

/// The first row has every measure. They were taken over this many `users`.
pub fn measures(title: &str, rows: &[(&str, &Metrics)], k: usize, users: usize) -> Markup {
    let measures = || rows[0].1.values.keys().copied();
    let is_best = |row: usize, measure: Measure| {
        let others = rows.iter().enumerate().filter(|&(at, (_, it))| at != row && it.values.contains_key(&measure));
        let orders = Vec::from_iter(others.map(|(_, (_, other))| verdict::compare(rows[row].1, other, measure)));
        verdict::has_enough(users) && !orders.is_empty() && orders.iter().all(|&order| order == Ordering::Greater)
    };
    let cell = |row: usize, measure: Measure| {
        let metrics = rows[row].1;
        let Some(&value) = metrics.values.get(&measure) else { return html! { td.note { "–" } } };
        html! {
            td.best[is_best(row, measure)] {
                (format!("{value:.4}"))
                @if let Some([low, high]) = metrics.intervals.get(&measure) {
                    small { (format!("±{:.4}", (high - low) / 2.0)) }
                }
            }
        }
    };
    html! {
        div.scrolls tabindex="0" role="region" aria-label=(title) {
            table {
                tr {
                    td {}
                    @for measure in measures() { th scope="col" { (labels::heading(measure, k)) } }
                }
                @for (row, (label, _)) in rows.iter().enumerate().filter(|(_, (_, it))| !it.values.is_empty()) {
                    tr { th scope="row" { (label) } @for measure in measures() { (cell(row, measure)) } }
                }
            }
        }
        p.note.key {
            "± is the margin of chance, at 95%. A value is in bold only if it beats all others by more than both margins. "
            "@" (k) " means lists of " (k) " items."
        }
        (glossary(measures().map(|measure| (labels::heading(measure, k), terms::measure(measure)))))
    }
}

pub fn glossary<T: AsRef<str>>(terms: impl Iterator<Item = (T, &'static str)>) -> Markup {
    html! { dl { @for (term, meaning) in terms { div { dt { (term.as_ref()) } " " dd { (meaning) } } } } }
}
