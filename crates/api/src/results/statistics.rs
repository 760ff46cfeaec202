//! Intervals that hold however often one looks at them.
//!
//! They are normal-mixture confidence sequences (Robbins, 1970), with the variance estimated as in Waudby-Smith et al.,
//! "Time-uniform central limit theory" (2024). A usual interval reaches `1.96` standard errors to each side. These reach
//!
//! ```text
//! z = √((1 + V/τ²) · (ln(1 + τ²/V) - 2 ln α))
//! ```
//!
//! where `V` is the variance of the relative difference, and `τ` the size of effect that they are tightest for.

const TYPICAL_EFFECT: f64 = 0.25;
/// The chance of naming any winner among equal variants, however long the experiment runs.
const FALSE_WINNER: f64 = 0.05;
/// The chance of ever calling a fair split unfair.
const FALSE_ALARM: f64 = 0.001;
/// With fewer users in a variant, means are too far from normal to say anything.
const LEAST_USERS: u64 = 30;
/// Each variant's variance allows for this many typical outcomes that it has not had yet. Otherwise a small variant
/// with no purchase so far would look certain to have none.
const UNSEEN_OUTCOMES: f64 = 2.0;
/// Revenue is capped at this quantile of all buyers, whatever their variant.
const CAP_QUANTILE: f64 = 0.99;

fn reach(relative_variance: f64, alpha: f64) -> f64 {
    let information = TYPICAL_EFFECT.powi(2) / relative_variance;
    ((1.0 + 1.0 / information) * (information.ln_1p() - 2.0 * alpha.ln())).sqrt()
}

/// One measure of one variant's users.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    users: u64,
    /// The users for whom it is not 0.
    active: u64,
    sum: f64,
    squares: f64,
}

impl Sums {
    /// Of a measure that is 1 for `count` of the users, and 0 for the others.
    pub fn of_share(count: u64, users: u64) -> Self {
        Self { users, active: count, sum: count as f64, squares: count as f64 }
    }

    /// `values` are those that are not 0.
    pub fn of_capped(values: &[f64], cap: f64, users: u64) -> Self {
        let capped = || values.iter().map(|value| value.clamp(-cap, cap));
        Self { users, active: values.len() as u64, sum: capped().sum(), squares: capped().map(|it| it * it).sum() }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            users: self.users + other.users,
            active: self.active + other.active,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    pub fn mean(self) -> f64 {
        self.sum / self.users.max(1) as f64
    }

    fn variance(self) -> f64 {
        (self.squares / self.users as f64 - self.mean().powi(2)).max(0.0)
    }

    /// Of the mean. `pooled` are the sums of both variants that are compared.
    fn error_variance(self, pooled: Self) -> f64 {
        let users = self.users as f64;
        let typical_square = pooled.squares / pooled.active as f64;
        (self.variance().max(pooled.variance()) + UNSEEN_OUTCOMES * typical_square / users) / users
    }
}

/// What one user's revenue counts for at most. A few very large orders would otherwise hide every effect.
pub(super) fn revenue_cap<'a>(revenues: impl Iterator<Item = &'a f64>) -> Option<f64> {
    let mut sizes: Vec<f64> = revenues.map(|revenue| revenue.abs()).collect();
    let place = (CAP_QUANTILE * sizes.len().checked_sub(1)? as f64) as usize;
    Some(*sizes.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// A variant against another.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    /// The relative difference of the means. `None` while the other's is not above 0.
    pub lift: Option<f64>,
    pub low: f64,
    /// `None` while the other's mean may still be 0.
    pub high: Option<f64>,
    /// `Greater` if the variant is clearly better, `Less` if it is clearly worse.
    pub order: std::cmp::Ordering,
}

/// `None` while there is too little to go by. The error rate is shared among `comparisons` of this kind.
pub(super) fn compare(variant: Sums, control: Sums, comparisons: usize) -> Option<Comparison> {
    let pooled = variant.plus(control);
    if variant.users.min(control.users) < LEAST_USERS || pooled.sum <= 0.0 {
        return None;
    }
    let [own_variance, control_variance] = [variant, control].map(|sums| sums.error_variance(pooled));
    let variance = own_variance + control_variance;
    let z = reach(variance / pooled.mean().powi(2), FALSE_WINNER / comparisons as f64);
    let difference = variant.mean() - control.mean();
    let order =
        if difference.abs() > z * variance.sqrt() { difference.total_cmp(&0.0) } else { std::cmp::Ordering::Equal };

    // Fieller's interval: the ratios r for which `own mean - r · control's mean` may be 0, so `a r² - 2 b r + c ≤ 0`.
    let [own, other] = [variant.mean().max(0.0), control.mean().max(0.0)];
    let a = other * other - z * z * control_variance;
    let b = own * other;
    let c = own * own - z * z * own_variance;
    let root = b + (b * b - a * c).max(0.0).sqrt();
    Some(Comparison {
        lift: (other > 0.0).then(|| variant.mean() / other - 1.0),
        low: if c > 0.0 { c / root - 1.0 } else { -1.0 },
        high: (a > 0.0).then(|| root / a - 1.0),
        order,
    })
}

/// Whether the numbers of users can have come from these shares.
pub(super) fn is_split_as_configured(users: &[u64], shares: &[f64]) -> bool {
    let all = users.iter().sum::<u64>() as f64;
    users.iter().zip(shares).all(|(&count, &share)| {
        let expected = all * share;
        let deviation = (expected * (1.0 - share)).sqrt();
        let z = reach((deviation / expected).powi(2), FALSE_ALARM / users.len() as f64);
        expected < LEAST_USERS as f64 || (count as f64 - expected).abs() <= z * deviation
    })
}
