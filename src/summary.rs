//! What training and evaluation say to a person.

use alsike_api::Deployment;
use alsike_api::absorb::Absorption;
use alsike_api::train::{Preview, Survey};
use alsike_engine::event_class::EventClass;
use alsike_engine::event_types::EventType;
use alsike_engine::model::Model;
use alsike_engine::quality::{ColdQuality, Measure, Metrics, Quality};
use alsike_engine::settings::{ContentSettings, Settings, Together};
use alsike_engine::weighting::ValueKind;
use alsike_state::StateLocation;
use alsike_store::catalog::Listing;
use alsike_store::events::ShownEvent;
use alsike_store::events::types::{known_class, unknown_class};
use alsike_store::events::words::class_name;
use alsike_trainer::{Choices, Gains, TUNED_K, Tuning};
use indicatif::HumanCount;

use crate::labels;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// Names from a file cannot steer the terminal.
fn inert(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect()
}

fn line(label: &str, parts: impl IntoIterator<Item = String>) -> String {
    format!("  {label:<10}{}\n", inert(&parts.into_iter().collect::<Vec<_>>().join(", ")))
}

pub fn in_service(version: &str, deployment: &Deployment) -> String {
    format!("Version {version} is now in service in {}\n", deployment.models)
}

pub fn survey(survey: &Survey, choices: &Choices) -> String {
    let &Survey { ref reading, ref meaning, size, pairs, .. } = survey;
    let source = if reading.id_types.is_some() { "table" } else { "file" };
    let mut text = format!("Read {} from {}\n", counted(reading.rows, "row"), counted(reading.files, source));
    let roles = reading.columns.by_role().into_iter().filter_map(|(role, name)| Some(format!("{role} = {}", name?)));
    text += &line("columns", roles);
    if !reading.unused_columns.is_empty() {
        text += &line("not used", reading.unused_columns.iter().take(20).cloned());
    }
    text.extend(reading.remarks.notes.iter().map(|note| line("note", [note.clone()])));
    let scale = meaning.rating_scale.map(|scale| format!(" on the scale {scale}")).unwrap_or_default();
    let feedback = match meaning.values {
        _ if choices.is_explicit() => format!("explicit ratings{scale}: the latest stands"),
        ValueKind::Ratings if choices.is_plain() => {
            format!("implicit, from ratings{scale} as they are: the latest stands")
        }
        ValueKind::Ratings => {
            format!("implicit, from ratings{scale}: the latest stands, and one under the middle is a dislike")
        }
        ValueKind::Counts if reading.columns.value.is_none() => {
            "implicit: each row counts 1, and repeats add up".into()
        }
        ValueKind::Counts => "implicit, from counts: repeats add up, and a negative total is a dislike".into(),
    };
    text += &line("feedback", [feedback]);
    let number = |count: usize, what: &str| format!("{} {what}", HumanCount(count as u64));
    let rare = [
        (reading.anonymous, "with a basket and no user, for what goes together"),
        (reading.filtered, "left out by --where"),
        (reading.undated, "with no time"),
        (survey.absorption.repeats, "dropped for an event id that came before"),
    ];
    let rows = [
        (reading.events, "kept"),
        (reading.skipped, "skipped for a blank id or value"),
        (size.events - pairs, "merged as repeats"),
    ];
    text += &line(
        "rows",
        rows.into_iter().chain(rare.into_iter().filter(|part| part.0 > 0)).map(|(count, what)| number(count, what)),
    );
    text += &line("found", [counted(size.users, "user"), counted(size.items, "item"), counted(pairs, "pair")]);
    let times = reading.first_time.as_ref().zip(reading.last_time.as_ref());
    text + &line("times", [times.map_or("none".into(), |(first, last)| format!("{first} to {last}"))])
}

pub fn preview(Preview { survey: found, choices, is_whole, doubt, listing }: &Preview) -> String {
    let mut text = survey(found, choices);
    let described = |name: &String| {
        let class = known_class(name, &choices.event_classes).unwrap_or(unknown_class(found.meaning.values, true));
        format!("{name} ({})", class_name(class))
    };
    let types: Vec<String> = found.meaning.kinds.iter().filter(|name| !name.is_empty()).map(described).collect();
    if !types.is_empty() {
        text += &line("events", types);
    }
    text += "The first events\n";
    for ShownEvent { user, item, value, when, event } in &found.reading.remarks.first_events {
        let parts = [
            ("user", Some(user)),
            ("item", Some(item)),
            ("value", Some(&value.to_string())),
            ("at", when.as_ref()),
            ("event", event.as_ref()),
        ]
        .map(|(label, part)| part.map(|part| format!("{label} {part}")));
        text += &format!("  {}\n", inert(&parts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
    }
    text.extend(listing.as_ref().map(|listing| catalog(listing, found.items.len())));
    if !is_whole || listing.as_ref().is_some_and(|listing| listing.reading.is_cut) {
        text += "Only the first rows were read, and every count is of those\n";
    }
    let warning = |doubt| format!("If the rest is like them, training will stop: {}\n", inert(&format!("{doubt}")));
    text.extend(doubt.as_ref().filter(|_| !is_whole).map(warning));
    text
}

pub fn absorption(absorption: &Absorption, state: &StateLocation) -> String {
    if absorption.absorbed.position.is_none() {
        return String::new();
    }
    let parts = [
        format!("{} added", counted(absorption.absorbed.events, "event")),
        format!("{} already in the files", HumanCount(absorption.copies as u64)),
        format!("{} of deleted users dropped", counted(absorption.forgotten, "row")),
    ];
    format!("Read the live state at {state}\n") + &line("events", parts)
}

pub fn catalog(Listing { catalog, embeddings, encoders, reading }: &Listing, items: usize) -> String {
    let mut rows =
        vec![format!("{} of the {} with events", HumanCount(reading.matched as u64), counted(items, "item"))];
    let rare = [
        (reading.skipped, "skipped for a blank id"),
        (reading.replaced, "replaced by a later one with its id"),
        (reading.merged, "merged into an earlier one with its id"),
    ];
    rows.extend(
        rare.into_iter().filter(|part| part.0 > 0).map(|(count, what)| format!("{} {what}", counted(count, "row"))),
    );
    let vectors = embeddings.as_ref().map(|embeddings| {
        let origin =
            |name| encoders.get(name).and_then(|it| it["model"].as_str()).unwrap_or("an encoder that is not known");
        let spaces =
            embeddings.spaces.iter().map(|it| format!("{} ({} numbers, by {})", it.name, it.width, origin(&it.name)));
        line("vectors", spaces.chain([format!("{} with no events", counted(embeddings.items.len() - items, "item"))]))
    });
    format!("Read a catalogue of {}\n", counted(reading.rows, "row"))
        + &line("columns", [format!("id = {}", reading.id_column)])
        + &reading.notes.iter().map(|note| line("note", [note.clone()])).collect::<String>()
        + &line("covers", rows)
        + &line("fields", catalog.fields.iter().map(|field| format!("{} ({})", field.name, field.column.kind())))
        + &vectors.unwrap_or_default()
        + &reading.strays.iter().map(|stray| line("warning", [stray.to_string()])).collect::<String>()
}

pub fn is_headline(measure: &Measure) -> bool {
    matches!(measure, Measure::Rmse | Measure::Ndcg | Measure::Recall)
}

/// `is_reused` says that earlier settings were only checked.
pub fn tuning(tuning: &Tuning, is_reused: bool, seconds: f64) -> String {
    let outcome = match tuning {
        Tuning::NotAsked => return String::new(),
        Tuning::TooLittleData if is_reused => return "Too little data to check the settings on\n".into(),
        Tuning::TooLittleData => {
            return "Too little data to tune: nothing could be evaluated on held-out events, so default settings are used\n".into();
        }
        Tuning::Done(outcome) => outcome,
    };
    let what = if is_reused {
        "Checked the settings in".into()
    } else {
        format!("Tuned in {} and", counted(outcome.trials, "trial"))
    };
    let sample = (outcome.sampled < 1.0).then(|| format!(" on {:.0}% of the users", 100.0 * outcome.sampled));
    format!("{what} {seconds:.1} s{}\n", sample.unwrap_or_default())
        + &format!("  held out  {}; {} scored\n", outcome.quality.split, counted(outcome.quality.users, "user"))
        + &table(&outcome.quality, is_headline)
}

pub fn order(gains: Option<&Gains>) -> String {
    let Some(&Gains { cases, new_items: [plain, ordered, ranked], with_repeats }) = gains else { return String::new() };
    let mut parts = vec![format!("{plain:.4} by taste")];
    parts.extend((ordered != plain).then(|| format!("{ordered:.4} with order")));
    parts.extend((ranked != ordered).then(|| format!("{ranked:.4} with the ranker")));
    format!("Learned what comes next; NDCG@{TUNED_K} on {} of other users\n", counted(cases, "held-out step"))
        + &line("new items", parts)
        + &with_repeats
            .map(|ndcg| line("repeats", [format!("{ndcg:.4} with the users' own items")]))
            .unwrap_or_default()
}

/// Nothing for a model that was trained here.
pub fn imported(model: &Model) -> String {
    let Some(imported) = model.settings.imported else { return String::new() };
    let users = counted(model.users.len(), "user");
    let items = counted(model.items.len(), "item");
    let mut text = format!("Read {users} and {items}, with {}\n", counted(model.settings.factors, "factor"));
    text += &match imported.has_histories {
        true => format!("Kept {} as histories\n", counted(model.histories.len(), "pair")),
        false => "With no --events, seen items stay in the lists, and an unknown user gets the list of the mean user\n"
            .into(),
    };
    if !imported.has_objective {
        text += "With no --implicit-prefs and --reg, requests with a history or explain are refused\n";
    }
    text
}

/// To three figures.
fn short(number: f32) -> String {
    format!("{number:.2e}").parse::<f32>().unwrap_or(number).to_string()
}

fn event_types(settings: &Settings) -> String {
    let hiding = settings.hiding_marks();
    let described = |(name, class): (&str, EventClass)| {
        let EventType { weight, marks, .. } = settings.event_type(name, class, ValueKind::Counts);
        let weight = settings.event_weights.get(name).map(|_| format!(" = {}", short(weight))).unwrap_or_default();
        let hides = if marks.intersects(hiding) || class == EventClass::Dislike { ", hides" } else { "" };
        format!("{name}{weight} ({}{hides})", class_name(class))
    };
    let units = settings.units.iter().take(10).map(|(item, &unit)| format!("{item} counts {} as 1", short(unit)));
    let more = settings.units.len().checked_sub(10).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    let lines = [("events", Vec::from_iter(settings.types().map(described))), ("units", units.chain(more).collect())];
    lines.into_iter().filter(|(_, parts)| !parts.is_empty()).map(|(label, parts)| line(label, parts)).collect()
}

pub fn together(model: &Model) -> String {
    let Together { by_baskets, weakest, support, discount, .. } = model.settings.together;
    let groups = format!("by {} of the class {}", if by_baskets { "baskets" } else { "users" }, class_name(weakest));
    line("together", [groups, format!("support {support}"), format!("discount {discount}")])
}

pub fn settings(settings: &Settings) -> String {
    let Settings { objective, trend, .. } = settings;
    let mut als = vec![counted(settings.factors, "factor"), counted(settings.iterations, "iteration")];
    als.extend((!objective.explicit).then(|| format!("alpha {}", short(objective.alpha))));
    als.push(format!("reg {} (scaling: {:?})", short(objective.reg), objective.reg_scaling).to_lowercase());
    als.extend(objective.explicit.then(|| format!("bias reg {}", short(objective.bias_reg))));
    als.extend(objective.nonnegative.then(|| "non-negative".into()));
    let mut text = "Settings\n".to_owned() + &line("ALS", als);
    text += &event_types(settings);
    if settings.plain || objective.explicit {
        return text;
    }
    let half_life = |days: Option<f32>| days.map(|days| format!("half-life {} days", short(days)));
    text += &line(
        "weights",
        [format!("damping {}", settings.damping), half_life(settings.half_life_days).unwrap_or("no decay".into())],
    );
    let trend_parts = [format!("strength {}", trend.strength), format!("popularity {}", trend.popularity)];
    text += &line("trend", trend_parts.into_iter().chain(half_life(trend.half_life_days)));
    let blend = settings
        .neighbours
        .map(|blend| format!("{:.0}% from {} neighbours an item", 100.0 * blend.weight, blend.links.count));
    text += &line("blend", [blend.unwrap_or("no neighbours".into())]);
    let ranker = settings.ranker.as_ref();
    let steps = if settings.steps_are_baskets { "what follows a basket" } else { "what follows an item" };
    let parts = [
        settings.sequence.map(|_| steps),
        ranker.and_then(|ranker| ranker.new.as_ref()).map(|_| "a ranker of new items"),
        ranker.and_then(|ranker| ranker.own.as_ref()).map(|_| "a ranker of repeats"),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().map(String::from).collect();
    text + &line("order", if parts.is_empty() { vec!["not used".into()] } else { parts })
}

pub fn content(model: &Model) -> String {
    let Some((settings, content)) = model.settings.content.zip(model.content.as_ref()) else { return String::new() };
    let mut parts = vec![format!("sharpness {}", settings.sharpness), format!("reg {}", settings.reg)];
    if content.lift.is_some() {
        let ContentSettings { link_weight, rare_users, .. } = settings;
        parts.extend([
            format!("link weight {link_weight}"),
            format!("boost {}", short(content.scale.boost)),
            format!("rare users {rare_users}"),
        ]);
    }
    line("content", parts)
}

pub fn cold(cold: &ColdQuality, k: usize, shown: impl Fn(&Measure) -> bool) -> String {
    format!("Cold items: {} with no events, {} scored\n", counted(cold.items, "item"), counted(cold.users, "user"))
        + &grid(labels::cold_rows(cold), k, shown)
}

/// The model and its baselines.
pub fn table(quality: &Quality, shown: impl Fn(&Measure) -> bool) -> String {
    grid(labels::rows(quality), quality.k, shown)
}

/// With half the width of each 95% interval. The first row has every measure.
fn grid<'a>(
    rows: impl Iterator<Item = (&'static str, &'a Metrics)> + Clone,
    k: usize,
    shown: impl Fn(&Measure) -> bool,
) -> String {
    let measures: Vec<Measure> =
        rows.clone().take(1).flat_map(|(_, first)| first.values.keys().copied()).filter(shown).collect();
    if measures.is_empty() {
        return String::new();
    }
    let row = |label: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:<16}")).collect();
        format!("{}\n", format!("  {label:<22}{cells}").trim_end())
    };
    let mut text = row("", measures.iter().map(|&measure| labels::heading(measure, k)).collect());
    for (label, metrics) in rows.filter(|(_, metrics)| measures.iter().any(|it| metrics.values.contains_key(it))) {
        let cell = |measure| match (metrics.values.get(measure), metrics.intervals.get(measure)) {
            (Some(value), Some([low, high])) => format!("{value:.4} ±{:.4}", (high - low) / 2.0),
            (Some(value), None) => format!("{value:.4}"),
            (None, _) => "-".into(),
        };
        text += &row(label, measures.iter().map(cell).collect());
    }
    text
}
