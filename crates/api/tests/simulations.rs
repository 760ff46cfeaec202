//! Seeded experiments, read through the report's own code on each of 30 days.

use alsike_api::results::{Outcomes, Report};
use alsike_api::storefront::{ExperimentRequest, Goal};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

const DAYS: usize = 30;
const RUNS: u64 = 1000;
/// The spread of the logarithm of an order's value. The largest 1% of orders then bring 13% of the revenue.
const SPREAD: f64 = 1.2;
/// The share of each day's buyers who had bought before.
const RETURNING: f64 = 0.2;

#[derive(Clone, Copy)]
struct Variant {
    share: f64,
    conversion: f64,
    order_value: f64,
}

const CONTROL: Variant = Variant { share: 0.5, conversion: 0.05, order_value: 40.0 };

struct Simulation {
    request: ExperimentRequest,
    variants: Vec<Variant>,
    daily_users: f64,
}

fn normal(random: &mut Xoshiro256PlusPlus) -> f64 {
    (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

/// Counts successes by the gaps between them, so that a million trials cost only as much as their successes.
fn binomial(random: &mut Xoshiro256PlusPlus, trials: u64, chance: f64) -> u64 {
    let mut place = 0.0;
    let mut next = || {
        place += ((1.0 - random.random::<f64>()).ln() / (-chance).ln_1p()).floor() + 1.0;
        (place <= trials as f64).then_some(())
    };
    std::iter::from_fn(&mut next).count() as u64
}

impl Simulation {
    fn new(goal: Goal, variants: &[Variant], daily_users: f64) -> Self {
        let named = variants.iter().enumerate().map(|(at, it)| json!({"name": format!("v{at}"), "share": it.share}));
        let request = json!({"scenario": "home", "variants": Vec::from_iter(named), "goal": goal});
        Self { request: serde_json::from_value(request).unwrap(), variants: variants.into(), daily_users }
    }

    /// The report of each day.
    fn run(&self, seed: u64) -> impl Iterator<Item = Report> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut outcomes = vec![Outcomes::default(); self.variants.len()];
        let has_revenue = self.request.goal == Some(Goal::RevenuePerUser);
        (0..DAYS).map(move |_| {
            for (variant, outcomes) in self.variants.iter().zip(&mut outcomes) {
                let expected = self.daily_users * variant.share;
                let users = (expected + (expected * (1.0 - variant.share)).sqrt() * normal(&mut random)).round() as u64;
                let buyers = binomial(&mut random, users, variant.conversion);
                outcomes.users += users;
                outcomes.buyers += buyers;
                for _ in 0..if has_revenue { buyers } else { 0 } {
                    let order = |random: &mut _| variant.order_value * (SPREAD * normal(random)).exp();
                    outcomes.revenues.push(order(&mut random));
                    if random.random_bool(RETURNING) {
                        let earlier = random.random_range(0..outcomes.revenues.len());
                        outcomes.revenues[earlier] += order(&mut random);
                    }
                }
            }
            Report::new(&self.request, &outcomes).unwrap()
        })
    }

    fn runs_where(&self, holds: impl Fn(&Report) -> bool + Sync) -> usize {
        use rayon::prelude::*;
        (0..RUNS).into_par_iter().filter(|&seed| self.run(seed).any(|report| holds(&report))).count()
    }
}

#[test]
fn equal_variants_seldom_have_a_winner() {
    let with_share = |share| Variant { share, ..CONTROL };
    let cases = [
        ("two", vec![CONTROL; 2], 200.0),
        ("four", vec![with_share(0.25); 4], 200.0),
        ("a small variant", vec![with_share(0.95), with_share(0.05)], 200.0),
        ("rare purchases", vec![Variant { conversion: 0.005, ..CONTROL }; 2], 300.0),
    ];
    for (name, variants, daily_users) in cases {
        for (goal, scale) in [(Goal::RevenuePerUser, 1.0), (Goal::Conversion, 10.0)] {
            let simulation = Simulation::new(goal, &variants, scale * daily_users);
            let wrong = simulation.runs_where(|report| report.winner.is_some() || !report.split_ok);
            println!("{name}, {goal:?}: a winner or an alarm in {wrong} of {RUNS} runs");
            assert!(wrong <= 50, "{name}, {goal:?}: {wrong}");
        }
    }
}

fn lifted() -> [(&'static str, Goal, Variant); 3] {
    let more_buyers = Variant { conversion: 1.1 * CONTROL.conversion, ..CONTROL };
    [
        ("conversion", Goal::Conversion, more_buyers),
        ("revenue from more buyers", Goal::RevenuePerUser, more_buyers),
        (
            "revenue from larger orders",
            Goal::RevenuePerUser,
            Variant { order_value: 1.1 * CONTROL.order_value, ..CONTROL },
        ),
    ]
}

fn assert_covered(daily_users: f64) {
    for (name, goal, variant) in lifted() {
        let missed = Simulation::new(goal, &[CONTROL, variant], daily_users).runs_where(|report| {
            report.variants[1].lift_in(goal).is_some_and(|it| it.low > 0.1 || it.high.is_some_and(|high| high < 0.1))
        });
        println!("{name}, {daily_users} users a day: outside the interval on some day in {missed} of {RUNS} runs");
        assert!(missed <= 50, "{name}: {missed}");
    }
}

#[test]
fn a_true_lift_stays_in_its_interval() {
    assert_covered(600.0);
}

#[test]
fn an_unfair_split_has_no_winner() {
    let mut simulation = Simulation::new(Goal::Conversion, &[CONTROL, Variant { conversion: 0.2, ..CONTROL }], 1000.0);
    assert_eq!(simulation.run(1).last().unwrap().winner.as_deref(), Some("v1"));
    simulation.variants[1].share = 0.45;
    let report = simulation.run(1).last().unwrap();
    assert!(!report.split_ok && report.winner.is_none() && report.summary.starts_with("Do not trust"));
}

#[test]
#[ignore = "takes minutes, and gives the figures of docs/experiments.md"]
fn how_many_users_a_lift_takes() {
    const DAILY_USERS: f64 = 30_000.0;
    assert_covered(DAILY_USERS);
    for (name, goal, variant) in lifted() {
        let daily_users = if goal == Goal::Conversion { DAILY_USERS / 3.0 } else { DAILY_USERS };
        let simulation = Simulation::new(goal, &[CONTROL, variant], daily_users);
        let day =
            |seed| simulation.run(seed).position(|report| report.winner.as_deref() == Some("v1")).unwrap_or(DAYS) + 1;
        let mut days = Vec::from_iter((0..RUNS).map(day));
        days.sort_unstable();
        let [median, most] = [500, 800].map(|at| days[at] as f64 * daily_users);
        println!("{name}: found within {median} users in half the runs, and {most} in four of five");
        assert!(days[800] <= DAYS);
    }
}
