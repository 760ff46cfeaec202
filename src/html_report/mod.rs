//! The page that `evaluate --html` writes: one file, with no script and no outside resource.

mod charts;
mod samples;

use alsike_engine::model::Model;
use alsike_engine::quality::Measure::{self, *};
use alsike_engine::quality::{Metrics, Quality};
use alsike_trainer::evaluate::Report;
use alsike_trainer::metrics::TestRows;
use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::labels;
use crate::summary::{self, counted};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn render(report: &Report, model: &Model) -> String {
    let quality = &report.quality;
    let measures: Vec<Measure> = quality.model.values.keys().copied().collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "alsike evaluation" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { "alsike evaluation" }
                    p.note {
                        "Trained on " (counted(model.users.len(), "user")) " and " (counted(model.items.len(), "item"))
                        ". Held out: " (quality.split) ". Lists of " (quality.k) " were scored for "
                        (counted(quality.users, "user")) "."
                    }
                }
                @if !measures.is_empty() {
                    (comparison(quality, &measures))
                    section #measures {
                        h2 { "Every measure" }
                        p.note { "With half the width of each 95% interval. The best of each column is in bold." }
                        (table(&Vec::from_iter(labels::rows(quality)), quality.k))
                    }
                }
                @if let Some(cold) = &quality.cold {
                    section #cold {
                        h2 { "Cold items" }
                        p.note { (counted(cold.items, "item")) " with an embedding and no events, for " (counted(cold.users, "user")) "." }
                        (table(&Vec::from_iter(labels::cold_rows(cold)), quality.k))
                    }
                }
                (breakdowns(report))
                (samples::section(&report.samples, model))
                div.columns {
                    (held_out(&report.test))
                    section {
                        h2 { "Settings" }
                        pre { @for line in summary::settings(&model.settings).lines().skip(1) { span { (line) } } }
                    }
                }
            }
        }
    };
    page.into_string()
}

fn meaning(measure: Measure) -> &'static str {
    match measure {
        Rmse => "The root of the mean squared error of predicted ratings. Lower is better.",
        Mae => "The mean error of predicted ratings. Lower is better.",
        Ndcg => "How near the top of the list the held-out items are, from 0 to 1.",
        Recall => "The share of a user's held-out items that the list holds.",
        Precision => "The share of the list that was held out.",
        Map => "The mean of the precision at each hit.",
        Mrr => "One over the place of the first hit.",
        HitRate => "The share of users with at least one hit.",
        Coverage => "The share of all items that some list holds.",
    }
}

fn comparison(quality: &Quality, measures: &[Measure]) -> Markup {
    html! {
        section #comparison {
            h2 { "The model against baselines" }
            p.note {
                "Whiskers span 95% confidence intervals."
                @if measures.contains(&Rmse) {
                    " This model predicts ratings; one trained without --explicit usually ranks better."
                }
            }
            div.columns {
                @for &measure in measures.iter().filter(|it| matches!(it, Rmse | Mae | Ndcg | Recall)) {
                    figure {
                        figcaption { h3 { (labels::heading(measure, quality.k)) } p.note { (meaning(measure)) } }
                        (charts::against_baselines(quality, measure))
                    }
                }
            }
        }
    }
}

/// The first row has every measure.
fn table(rows: &[(&str, &Metrics)], k: usize) -> Markup {
    let measures = || rows[0].1.values.keys();
    let cell = |metrics: &Metrics, measure: Measure| {
        let Some(&value) = metrics.values.get(&measure) else { return html! { td.note { "–" } } };
        let mut rivals = rows.iter().filter_map(|(_, other)| other.values.get(&measure));
        let is_best = rivals.all(|&rival| if measure.is_error() { value <= rival } else { value >= rival });
        html! {
            td.best[is_best] {
                (format!("{value:.4}"))
                @if let Some([low, high]) = metrics.intervals.get(&measure) {
                    small { (format!("±{:.4}", (high - low) / 2.0)) }
                }
            }
        }
    };
    html! {
        div.scrolls {
            table {
                tr {
                    td {}
                    @for &measure in measures() { th title=(meaning(measure)) { (labels::heading(measure, k)) } }
                }
                @for (label, metrics) in rows.iter().filter(|(_, metrics)| !metrics.values.is_empty()) {
                    tr { th scope="row" { (label) } @for &measure in measures() { (cell(metrics, measure)) } }
                }
            }
        }
    }
}

fn breakdowns(report: &Report) -> Markup {
    let charts = [
        (
            Ndcg,
            "history length",
            "Users, by how many items they had in training.",
            "user",
            &report.ndcg_by_history_length,
        ),
        (
            Recall,
            "item popularity",
            "Held-out pairs, by where their item ranks among all in training.",
            "pair",
            &report.recall_by_item_popularity,
        ),
    ];
    html! {
        div.columns {
            @for (measure, topic, note, unit, slices) in charts {
                @if !slices.is_empty() {
                    section {
                        h2 { (labels::heading(measure, report.quality.k)) " by " (topic) }
                        p.note { (note) }
                        (charts::by_slice(slices, unit))
                    }
                }
            }
        }
    }
}

fn held_out(test: &TestRows) -> Markup {
    let counts = [
        ("In all", test.rows),
        ("Of an unknown user", test.unknown_user),
        ("Of an unknown item", test.unknown_item),
        ("Of a pair that was trained on", test.repeats),
    ];
    html! {
        section #held-out {
            h2 { "Held-out rows" }
            p.note { "Lists are scored on known users and items alone, and predicted ratings on every row." }
            table {
                @for (label, count) in counts {
                    tr {
                        th scope="row" { (label) }
                        td { (HumanCount(count as u64)) }
                        td.note { (format!("{:.1}%", 100.0 * count as f64 / test.rows.max(1) as f64)) }
                    }
                }
            }
        }
    }
}
