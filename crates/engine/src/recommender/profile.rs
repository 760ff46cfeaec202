//! A person's history, and the factors that follow from it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use super::query::ListOptions;
use super::ranking::Scope;
use crate::event_class::{Marks, Verdict};
use crate::histories::Pair;
use crate::ids::{Item, User};
use crate::matrix::{Block, Matrix, zeros};
use crate::model::Model;
use crate::popularity::Chart;
use crate::simd::prefetch;
use crate::solver::{Effort, Equation, RowSolver, SparseRow};
use crate::time::Millis;

const PREFETCHED_PAIRS: usize = 256;

/// An event, and how many steps before the last it is.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub item: Item,
    pub time: Millis,
    pub back: usize,
}

pub struct Profile<'a> {
    pub(super) model: &'a Model,
    user: Option<User>,
    /// The whole history, if it differs from the stored one.
    merged: Option<Vec<Pair>>,
    items: Cow<'a, [u32]>,
    /// Events that count for nothing. They can only hide their items.
    ignored: Vec<Pair>,
    /// The events that come after the stored ones, in order.
    later: Vec<Pair>,
    solved: OnceCell<(Vec<Block>, f32)>,
    pub(super) recent: OnceCell<Vec<Placed>>,
    chart: Option<&'a (dyn Fn() -> Arc<Chart> + Sync)>,
}

impl<'a> Profile<'a> {
    pub(super) fn new(model: &'a Model, user: Option<User>, mut events: Vec<Pair>) -> Self {
        if let Some(user) = user {
            // Fetched side by side now, and not one cache miss after another.
            let (items, totals) = model.histories.totals.row(user.row());
            prefetch(model.factors.users.factors.row(user.row()));
            prefetch(&items[..items.len().min(PREFETCHED_PAIRS)]);
            prefetch(&totals[..totals.len().min(if model.neighbours.is_some() { PREFETCHED_PAIRS } else { 1 })]);
        }
        let ignored = events.extract_if(.., |event| !event.marks.counts()).collect();
        let merged = (!events.is_empty()).then(|| {
            let stored = user.into_iter().flat_map(|user| model.histories.of(user));
            Pair::merge_all(stored.chain(events.iter().copied()).collect(), model.calibration.values)
        });
        let items = match (&merged, user) {
            (Some(pairs), _) => pairs.iter().map(|pair| pair.item.0).collect(),
            (None, Some(user)) => model.histories.totals.pattern.row(user.row()).into(),
            (None, None) => Cow::default(),
        };
        Self {
            model,
            user,
            merged,
            items,
            ignored,
            later: events,
            solved: OnceCell::new(),
            recent: OnceCell::new(),
            chart: None,
        }
    }

    /// With the popular list as it is now. `chart` is called only if this person gets such a list.
    pub fn with_chart(self, chart: &'a (dyn Fn() -> Arc<Chart> + Sync)) -> Self {
        Self { chart: Some(chart), ..self }
    }

    pub(super) fn chart(&self) -> Arc<Chart> {
        self.chart.map_or_else(Arc::default, |chart| chart())
    }

    /// Every item of the history, in ascending order.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> + Clone {
        let stored =
            self.user.filter(|_| self.merged.is_none()).into_iter().flat_map(|user| self.model.histories.of(user));
        stored.chain(self.merged.iter().flatten().copied())
    }

    pub(super) fn later_events(&self) -> &[Pair] {
        &self.later
    }

    /// The pair at this place among the [items](Self::items).
    pub(super) fn pair(&self, place: usize) -> Pair {
        let start = || self.user.map_or(0, |user| self.model.histories.totals.pattern.offsets[user.row()]);
        self.merged.as_ref().map_or_else(|| self.model.histories.pair(start() + place), |merged| merged[place])
    }

    pub(super) fn likes(&self, item: Item) -> bool {
        self.items.binary_search(&item.0).is_ok_and(|place| self.model.weighting().likes(self.pair(place)))
    }

    pub(super) fn liked(&self) -> impl Iterator<Item = Pair> + Clone {
        self.pairs().filter(|&pair| self.model.weighting().likes(pair))
    }

    /// In ascending order, the items that are disliked or have an event with one of `marks`.
    fn hidden_by(&self, marks: Marks) -> Cow<'_, [u32]> {
        let is_untyped = self.merged.is_none() && self.model.histories.marks.is_empty();
        let hides = |pair: &Pair| pair.marks.intersects(marks) || pair.marks.verdict() == Verdict::Disliked;
        let mut hidden: Vec<u32> = self.ignored.iter().copied().filter(hides).map(|pair| pair.item.0).collect();
        let is_all = if is_untyped { marks.intersects(Marks::UNTYPED) } else { self.pairs().all(|pair| hides(&pair)) };
        if is_all && hidden.is_empty() {
            return self.items().into();
        }
        hidden.extend(self.pairs().filter(hides).map(|pair| pair.item.0));
        hidden.sort_unstable();
        hidden.dedup();
        hidden.into()
    }

    pub(super) fn disliked(&self) -> Cow<'_, [u32]> {
        self.hidden_by(Marks::default())
    }

    pub(super) fn scope<'s>(&'s self, options: &'s ListOptions) -> Scope<'s> {
        let seen = || self.hidden_by(options.hide_after.unwrap_or_else(|| self.model.settings.hiding_marks()));
        let is_candidate = |item: &Item| options.candidates.as_ref().is_none_or(|all| all.contains(*item));
        let own = || seen().iter().map(|&item| Item(item)).filter(is_candidate).collect();
        Scope {
            profile: self,
            options,
            left_out: if options.include_seen || options.only_seen { self.disliked() } else { seen() },
            only: options.only_seen.then(own),
            cart: &[],
        }
    }

    pub(super) fn user(&self) -> Option<User> {
        self.user
    }

    /// Whether the person is stored, or can be solved from their events.
    pub fn has_factors(&self) -> bool {
        self.user.is_some() || self.has_taste()
    }

    /// Whether there is anything to recommend from.
    pub(super) fn has_taste(&self) -> bool {
        match self.model.check_solvable(self.user) {
            Ok(()) if self.model.settings.objective.explicit => !self.items.is_empty(),
            Ok(()) => self.liked().next().is_some(),
            Err(_) => self.user.is_some(),
        }
    }

    /// Hands over the equation that training would solve for this history, and its events.
    pub(super) fn with_equation<T>(&self, work: impl FnOnce(&Equation, SparseRow) -> T) -> T {
        let model = self.model;
        let strengths: Vec<f32> = self.pairs().map(|pair| model.weighting().strength(pair)).collect();
        let equation = model.user_equation(&strengths);
        let item = |at: usize| Item(self.items[at]);
        if !self.items.iter().any(|&item| model.fresh.cold_start(Item(item)).is_some()) {
            return work(&equation, (self.items(), &strengths));
        }
        // Items added since training are in no matrix, so the history gets one of its own.
        let factors =
            Matrix::gathered(strengths.len(), model.settings.factors, |at| Some(model.item_factors(item(at))));
        let biases: Vec<f32> = (0..strengths.len()).map(|at| model.item_bias(item(at))).collect();
        let columns: Vec<u32> = (0..strengths.len() as u32).collect();
        work(&Equation { factors: &factors, biases: &biases, ..equation }, (&columns, &strengths))
    }

    /// The factors and the bias: as stored, or solved as training would solve them.
    pub(super) fn factors(&self) -> (&[Block], f32) {
        if let Some(user) = self.user.filter(|_| self.merged.is_none() || self.model.check_solvable(self.user).is_err())
        {
            let users = &self.model.factors.users;
            return (users.factors.row(user.row()), users.bias(user.row()));
        }
        let (factors, bias) = self.solved.get_or_init(|| {
            let mut factors = zeros(self.model.settings.factors);
            let mut bias = 0.0;
            self.with_equation(|equation, events| {
                RowSolver::new(equation).solve(equation, events, Effort::EXACT, (&mut factors, &mut bias));
            });
            (factors, bias)
        });
        (factors, *bias)
    }
}
