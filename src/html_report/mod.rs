//! The page that `evaluate --html` writes: one file, with no script and no outside resource.

mod charts;
mod samples;
mod table;
mod terms;
mod verdict;

use alsike_engine::model::Model;
use alsike_engine::quality::Measure::{self, *};
use alsike_engine::quality::Quality;
use alsike_tables::time;
use alsike_trainer::evaluate::{DataOrigin, Report};
use alsike_trainer::metrics::TestRows;
use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::labels;
use crate::summary::{self, counted};
use verdict::Outcome;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn render(report: &Report, model: &Model) -> String {
    let quality = &report.quality;
    let measures: Vec<Measure> = quality.model.values.keys().copied().collect();
    let name = data_name(&report.data);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "alsike evaluation on " (name) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main {
                header { h1 { "Evaluation on " (name) } p.note { (origin(&report.data, model)) } }
                (opening(quality, model))
                @if !measures.is_empty() {
                    (comparison(quality, &measures))
                    section #measures { h2 { "Every measure" } (with_baselines("Every measure", quality)) }
                }
                @if let Some(next) = &report.next {
                    section #next {
                        h2 { "The next step" }
                        p.note {
                            "How well a list foretells the very next thing that its user does. Scored: " (next.split)
                            ", for " (counted(next.users, "user")) "."
                        }
                        (with_baselines("The next step", next))
                        (baselines_explained(next))
                    }
                }
                @if let Some(cold) = &quality.cold {
                    section #cold {
                        h2 { "New items" }
                        p.note {
                            (counted(cold.items, "item")) " had no events in training, so only an embedding of their text "
                            "or picture can rank them. Scored for " (counted(cold.users, "user")) "."
                        }
                        (table::measures("New items", &Vec::from_iter(labels::cold_rows(cold)), quality.k, cold.users))
                        (table::glossary(labels::cold_rows(cold).map(|(label, _)| label).zip(terms::COLD_ROWS)))
                    }
                }
                (breakdowns(report))
                (samples::section(&report.samples, model))
                div.columns {
                    (held_out(&report.test))
                    section {
                        h2 { "Settings" }
                        p.note { "What the model was trained with. Those that no flag set were tuned, or are defaults." }
                        pre { @for line in summary::settings(&model.settings).lines().skip(1) { span { (line) } } }
                    }
                }
            } }
        }
    };
    page.into_string()
}

/// With no folders, since a report gets passed around.
fn data_name(data: &DataOrigin) -> String {
    let names = Vec::from_iter(data.sources.iter().map(|name| name.rsplit(['/', '\\']).next().unwrap_or(name)));
    match names[..] {
        [] => "the events given".into(),
        [only] => only.into(),
        [first, ..] => format!("{first} and {}", counted(names.len() - 1, "more file")),
    }
}

fn origin(data: &DataOrigin, model: &Model) -> Markup {
    let day = |time: &str| time.split('T').next().unwrap_or(time).to_owned();
    html! {
        (counted(data.events, "event"))
        @if let Some((first, last)) = &data.period { " from " (day(first)) " to " (day(last)) }
        ". Trained on " (counted(model.users.len(), "user")) " and " (counted(model.items.len(), "item"))
        ". Evaluated by alsike " (env!("CARGO_PKG_VERSION")) " on " (day(&time::format(alsike_state::now()))) "."
    }
}

fn opening(quality: &Quality, model: &Model) -> Markup {
    let verdict = verdict::of(quality, terms::took(model));
    let class = match verdict.outcome {
        Outcome::Better => "better",
        Outcome::Worse => "worse",
        Outcome::NoBetter | Outcome::TooLittleData => "unclear",
    };
    html! {
        section #verdict .(class) {
            h2 { (verdict.headline) }
            @for sentence in &verdict.sentences { p { (sentence) } }
            p.note.key {
                "How this was measured: some events were held out, which means hidden from training. Each user then got a "
                "list, which was compared with their held-out events; they never saw it. Held out: " (quality.split) ". "
                "The verdict goes by NDCG, against the best rule that needs no model."
            }
        }
    }
}

fn with_baselines(title: &str, quality: &Quality) -> Markup {
    table::measures(title, &Vec::from_iter(labels::rows(quality)), quality.k, quality.users)
}

fn baselines_explained(quality: &Quality) -> Markup {
    table::glossary(quality.baselines.keys().map(|&baseline| (labels::baseline(baseline), terms::baseline(baseline))))
}

fn comparison(quality: &Quality, measures: &[Measure]) -> Markup {
    html! {
        section #comparison {
            h2 { "The model against baselines" }
            p.note {
                "A baseline is a simpler way to make lists. Each thin line spans the margin of chance, at 95%; where two overlap, the gap may not be real."
                @if measures.contains(&Rmse) {
                    " This model predicts ratings; one trained without --explicit usually ranks better."
                }
            }
            div.columns {
                @for &measure in measures.iter().filter(|it| matches!(it, Rmse | Mae | Ndcg | Recall)) {
                    figure {
                        figcaption { h3 { (labels::heading(measure, quality.k)) } p.note { (terms::measure(measure)) } }
                        (charts::against_baselines(quality, measure))
                    }
                }
            }
            (baselines_explained(quality))
        }
    }
}

fn breakdowns(report: &Report) -> Markup {
    let charts = [
        (
            Ndcg,
            "history length",
            "Users are grouped by how many items they had in training.",
            "user",
            &report.ndcg_by_history_length,
        ),
        (
            Recall,
            "item popularity",
            "A pair is a user and one of their held-out items. Pairs are grouped by how popular the item was in training.",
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
                        p.note { (terms::measure(measure)) " " (note) }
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
        ("Of an item that its user had in training", test.repeats),
    ];
    html! {
        section #held-out {
            h2 { "Held-out rows" }
            p.note { "An unknown user or item has no events in training. Lists are scored on known ones alone, and predicted ratings on every row." }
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
