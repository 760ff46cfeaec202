//! The report of an experiment.

use std::cmp::Ordering;

use alsike_state::shown::Counts;
use alsike_tables::time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outcomes::Outcomes;
use super::statistics::{Comparison, Sums, compare, is_split_as_configured, revenue_cap};
use super::{Results, verdict};
use crate::error::{Error, Result};
use crate::requests::Invalid;
use crate::storefront::{Edit, Experiment, ExperimentRequest, Goal, Refusal};

/// A variant against the control, as a fraction: 0.1 is 10% more. The interval holds at 95% over all looks and variants.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lift {
    /// Null while the control has nothing.
    pub estimate: Option<f64>,
    pub low: f64,
    /// Null while there is no upper bound.
    pub high: Option<f64>,
}

/// Each is null for the control, and while there is too little to go by.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Lifts {
    pub conversion: Option<Lift>,
    /// With each user's revenue capped at `revenue_cap`.
    pub revenue_per_user: Option<Lift>,
    pub click_rate: Option<Lift>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VariantReport {
    pub name: String,
    /// As configured.
    pub share: f64,
    /// Those who saw this variant first.
    pub users: u64,
    /// The share of them who bought anything afterwards.
    pub conversion: f64,
    /// All that they spent afterwards, less refunds, for each of them.
    pub revenue_per_user: f64,
    /// The share of them who clicked on one of the scenario's lists.
    pub click_rate: f64,
    pub lift: Lifts,
    pub buyers: u64,
    pub revenue: f64,
    /// Lists shown, and the clicks on them.
    pub lists: i64,
    pub clicks: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// Who wins and by how much, or why nobody does yet.
    pub summary: String,
    #[schema(required = true)]
    pub winner: Option<String>,
    pub goal: Goal,
    pub variants: Vec<VariantReport>,
    /// False if the numbers of users are too far from the shares to be chance. There is then no winner.
    pub split_ok: bool,
    /// What one user's revenue counts for at most in a lift: the 99th percentile of all buyers'.
    pub revenue_cap: Option<f64>,
    /// Lists that were shown while there was no room to record them.
    pub lost_lists: i64,
    /// Servers that stopped without warning. Each may have lost its last second of lists.
    pub crashes: i64,
    pub scenario: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub started: Option<String>,
    pub ended: Option<String>,
}

impl VariantReport {
    pub fn lift_in(&self, goal: Goal) -> Option<Lift> {
        match goal {
            Goal::Conversion => self.lift.conversion,
            Goal::RevenuePerUser => self.lift.revenue_per_user,
            Goal::ClickRate => self.lift.click_rate,
        }
    }
}

impl From<Comparison> for Lift {
    fn from(Comparison { lift, low, high, .. }: Comparison) -> Self {
        Self { estimate: lift, low, high }
    }
}

/// The best of the variants that are clearly better than the control, or the control if all are clearly worse.
fn winner(sums: &[Sums]) -> Option<usize> {
    let order = |at: usize| compare(sums[at], sums[0], sums.len() - 1).map(|comparison| comparison.order);
    let better = (1..sums.len()).filter(|&at| order(at) == Some(Ordering::Greater));
    let best = better.max_by(|&a, &b| sums[a].mean().total_cmp(&sums[b].mean()));
    best.or((1..sums.len()).all(|at| order(at) == Some(Ordering::Less)).then_some(0))
}

impl Report {
    /// From the `outcomes` of each variant alone, so it says nothing of lists or times.
    pub fn new(experiment: &ExperimentRequest, outcomes: &[Outcomes]) -> std::result::Result<Self, Invalid> {
        let names = experiment.names()?;
        let shares = experiment.shares()?;
        let cap = revenue_cap(outcomes.iter().flat_map(|it| &it.revenues));
        let sums = |goal| -> Vec<Sums> {
            let of_variant = |it: &Outcomes| match goal {
                Goal::Conversion => Sums::of_share(it.buyers, it.users),
                Goal::ClickRate => Sums::of_share(it.clickers, it.users),
                Goal::RevenuePerUser => Sums::of_capped(&it.revenues, cap.unwrap_or(0.0), it.users),
            };
            outcomes.iter().map(of_variant).collect()
        };
        let measures = [Goal::Conversion, Goal::RevenuePerUser, Goal::ClickRate].map(sums);
        let variant = |(at, outcomes): (usize, &Outcomes)| {
            let lift = |sums: &Vec<Sums>| compare(sums[at], sums[0], sums.len() - 1).filter(|_| at > 0).map(Lift::from);
            let [conversion, revenue_per_user, click_rate] = measures.each_ref().map(lift);
            let revenue = outcomes.revenues.iter().sum::<f64>() + 0.0;
            let users = outcomes.users.max(1) as f64;
            VariantReport {
                name: names[at].into(),
                share: shares[at],
                users: outcomes.users,
                conversion: outcomes.buyers as f64 / users,
                revenue_per_user: revenue / users,
                click_rate: outcomes.clickers as f64 / users,
                lift: Lifts { conversion, revenue_per_user, click_rate },
                buyers: outcomes.buyers,
                revenue,
                lists: 0,
                clicks: 0,
            }
        };
        let goal = experiment.goal.unwrap_or(if cap.is_some() { Goal::RevenuePerUser } else { Goal::Conversion });
        let split_ok = is_split_as_configured(&Vec::from_iter(outcomes.iter().map(|it| it.users)), &shares);
        let of_goal = sums(goal);
        let winner = winner(&of_goal).filter(|_| split_ok);
        let mut report = Self {
            summary: String::new(),
            winner: winner.map(|at| names[at].into()),
            goal,
            variants: outcomes.iter().enumerate().map(variant).collect(),
            split_ok,
            revenue_cap: cap,
            lost_lists: 0,
            crashes: 0,
            scenario: experiment.scenario.clone(),
            description: experiment.description.clone(),
            started: None,
            ended: None,
        };
        report.summary = verdict::sentence(&report, winner, &of_goal);
        Ok(report)
    }
}

impl Results {
    /// Of all events that are stored now or, once it has ended, as it was then.
    pub fn experiment_report(&mut self, name: &str) -> Result<Report> {
        Ok(self.experiment_and_report(name)?.1)
    }

    fn experiment_and_report(&mut self, name: &str) -> Result<(Experiment, Report)> {
        let experiment = self.catch_up()?.experiments.remove(name).ok_or_else(|| Refusal::no_experiment(name))?;
        let Experiment { request, started, ended, report, .. } = &experiment;
        if let Some(Ok(last)) = report.as_ref().map(Report::deserialize) {
            let last = Report { ended: ended.map(time::format), ..last };
            return Ok((experiment, last));
        }
        let outcomes = self.outcomes(*started, request.variants.len())?;
        let mut report = Report::new(request, &outcomes).map_err(Refusal::from)?;
        for (slot, Counts { lists, lost, clicks, .. }) in self.log.results(&request.scenario)? {
            if let Some(variant) = report.variants.get_mut(slot.arm.variant).filter(|_| slot.arm.experiment == *started)
            {
                variant.lists += lists;
                variant.clicks += clicks;
                report.lost_lists += lost;
            }
        }
        report.crashes = self.log.crashes(*started)?;
        report.started = Some(time::format(*started));
        Ok((experiment, report))
    }

    /// The edit that ends an experiment, and keeps its report as it is now.
    pub fn stopping(&mut self, name: &str) -> Result<Edit> {
        let (experiment, report) = self.experiment_and_report(name)?;
        Ok(Edit::end_experiment(name, experiment.started, serde_json::json!(report), None))
    }

    /// The edit that ends an experiment and makes a `variant` its scenario, by default the winner.
    pub fn promoting(&mut self, name: &str, variant: Option<String>) -> Result<Edit> {
        let (experiment, report) = self.experiment_and_report(name)?;
        let Some(variant) = variant.or(report.winner.clone()) else {
            let advice = format!("there is no winner, so name the `variant` to promote. {}", report.summary);
            return Err(Error::Storefront(Refusal::Conflict(advice)));
        };
        Ok(Edit::end_experiment(name, experiment.started, serde_json::json!(report), Some(variant)))
    }
}
