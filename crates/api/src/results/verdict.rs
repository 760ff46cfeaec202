//! The sentence that a report opens with.

use std::cmp::Ordering;

use super::report::{Lift, Report};
use super::statistics::{Sums, compare};
use crate::storefront::Goal;

/// An upper end beyond this says only that the control has had few outcomes.
const FAR_OFF: f64 = 10.0;

fn percent(fraction: f64) -> String {
    let digits = usize::from(fraction.abs() < 0.1);
    format!("{:+.digits$}%", 100.0 * fraction)
}

fn range(Lift { low, high, .. }: Lift) -> String {
    match high.filter(|&high| high < FAR_OFF) {
        Some(high) => format!("between {} and {}", percent(low), percent(high)),
        None => format!("at least {}", percent(low)),
    }
}

/// `sums` are each variant's, for the report's goal.
pub(super) fn sentence(report: &Report, winner: Option<usize>, sums: &[Sums]) -> String {
    let measure = match report.goal {
        Goal::RevenuePerUser => "revenue per user",
        Goal::Conversion => "conversion",
        Goal::ClickRate => "click rate",
    };
    let name = |at: usize| &report.variants[at].name;
    let users: u64 = report.variants.iter().map(|variant| variant.users).sum();
    let comparisons = sums.len() - 1;
    let best_but = |left_out| {
        (0..sums.len()).filter(|&at| at != left_out).max_by(|&a, &b| sums[a].mean().total_cmp(&sums[b].mean()))
    };
    if !report.split_ok {
        let counts = Vec::from_iter(report.variants.iter().map(|variant| variant.users.to_string())).join(" to ");
        return format!(
            "Do not trust this experiment: its users are split {counts}, too far from its shares to be chance."
        );
    }
    let Some(winner) = winner else {
        let leader = best_but(0).unwrap_or(0);
        return match report.variants[leader]
            .lift_in(report.goal)
            .filter(|lift| lift.high.is_some_and(|high| high < FAR_OFF))
        {
            Some(lift) => format!(
                "It is too early to tell: after {users} users, the {measure} of {} against {} is anywhere {}.",
                name(leader),
                name(0),
                range(lift)
            ),
            None if report.goal != Goal::ClickRate && report.variants.iter().all(|variant| variant.buyers == 0) => {
                format!("It is too early to tell: no purchase has been counted from the {users} users so far.")
            }
            None => format!("It is too early to tell: {users} users so far are too few to compare their {measure}."),
        };
    };
    let runner_up = best_but(winner).unwrap_or(0);
    let rival = if winner == 0 { runner_up } else { 0 };
    let margin = match compare(sums[winner], sums[rival], comparisons).map(Lift::from) {
        Some(lift @ Lift { estimate: Some(estimate), .. }) => {
            format!(
                "its {measure} is {} higher than that of {} ({})",
                &percent(estimate)[1..],
                name(rival),
                range(lift)
            )
        }
        _ => format!("{} has no {measure} at all", name(rival)),
    };
    let is_clear = compare(sums[winner], sums[runner_up], comparisons).is_some_and(|it| it.order == Ordering::Greater);
    let doubt = if is_clear { String::new() } else { format!(", though {} may be as good", name(runner_up)) };
    format!("{} wins: {margin}{doubt}.", name(winner))
}
