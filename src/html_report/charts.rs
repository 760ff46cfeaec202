//! Bar charts, made of styled boxes so that their text stays readable at any width.

use std::collections::BTreeMap;

use alsike_engine::quality::{Baseline, Measure, Quality};
use alsike_trainer::evaluate::Slice;
use maud::{Markup, html};

use crate::labels;
use crate::summary::counted;

/// Who a bar stands for: a baseline, or else the model.
#[derive(Clone, Copy)]
struct Series(Option<Baseline>);

impl Series {
    fn label(self) -> &'static str {
        self.0.map_or("This model", labels::baseline)
    }

    fn class(self) -> &'static str {
        match self.0 {
            None => "model",
            Some(Baseline::Popular) => "popular",
            Some(Baseline::RecentlyPopular) => "recent",
            Some(Baseline::Neighbours) => "neighbours",
            Some(Baseline::Follows) => "follows",
            Some(Baseline::MostBought) => "bought",
            Some(Baseline::Biases) => "biases",
        }
    }
}

fn each_series<'a, T>(model: &'a T, baselines: &'a BTreeMap<Baseline, T>) -> impl Iterator<Item = (Series, &'a T)> {
    let baselines = baselines.iter().map(|(&baseline, figures)| (Series(Some(baseline)), figures));
    std::iter::once((Series(None), model)).chain(baselines)
}

/// Turns a value into a CSS length, on an axis from zero to the largest of `values`.
fn axis(values: impl Iterator<Item = f64>) -> impl Fn(f64) -> String {
    let end = values.fold(f64::MIN_POSITIVE, f64::max);
    move |value| format!("{:.1}%", 100.0 * value / end)
}

pub fn against_baselines(quality: &Quality, measure: Measure) -> Markup {
    let bars: Vec<_> = each_series(&quality.model, &quality.baselines)
        .filter_map(|(series, metrics)| Some((series, *metrics.values.get(&measure)?, metrics.intervals.get(&measure))))
        .collect();
    let length = axis(bars.iter().map(|&(_, value, interval)| interval.map_or(value, |ends| ends[1])));
    html! {
        div.bars {
            @for (series, value, interval) in &bars {
                span { (series.label()) }
                div.track {
                    div.bar.(series.class()) style={ "width:" (length(*value)) } {}
                    @if let Some([low, high]) = interval {
                        div.whisker style={ "left:" (length(*low)) ";width:" (length(high - low)) } {}
                    }
                }
                b { (format!("{value:.3}")) }
            }
        }
    }
}

/// A group of bars for each slice, whose size counts `unit`s.
pub fn by_slice(slices: &[Slice], unit: &str) -> Markup {
    fn bars(slice: &Slice) -> impl Iterator<Item = (Series, &f64)> {
        each_series(&slice.model, &slice.baselines)
    }
    let length = axis(slices.iter().flat_map(bars).map(|(_, &value)| value));
    html! {
        p.legend {
            @for (series, _) in slices.iter().take(1).flat_map(bars) {
                span { i.(series.class()) {} (series.label()) }
            }
        }
        @for slice in slices {
            div.slice {
                div { (slice.label) small { (counted(slice.size, unit)) } }
                div.group {
                    @for (series, &value) in bars(slice) {
                        div title=(series.label()) {
                            div.bar.(series.class()) style={ "width:" (length(value)) } {}
                            span { (format!("{value:.3}")) }
                        }
                    }
                }
            }
        }
    }
}
