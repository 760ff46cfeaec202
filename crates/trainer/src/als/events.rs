//! Where the events lie that rows are solved from.

use alsike_engine::model::Side;
use alsike_engine::sparse::Sparse;

use super::step::Step;
use crate::error::Error;
use crate::prior;

#[derive(Clone, Copy)]
pub enum Half {
    Users,
    Items,
}

/// The work that has to be done where the events lie.
pub trait Events {
    type Error: From<Error>;

    /// Takes `step` for every row of `solved`.
    fn solve(&self, half: Half, step: &Step, solved: &mut Side) -> Result<(), Self::Error>;

    /// For each item, the sum of its raters' factors and that of their biases above the mean.
    fn sum_raters(&self, users: &Side) -> Result<Side, Self::Error>;
}

pub struct InMemory {
    pub(super) by_user: Sparse,
    pub(super) by_item: Sparse,
}

impl Events for InMemory {
    type Error = Error;

    fn solve(&self, half: Half, step: &Step, solved: &mut Side) -> Result<(), Error> {
        match half {
            Half::Users => step.solve(&self.by_user, solved),
            Half::Items => step.solve(&self.by_item, solved),
        }
        Ok(())
    }

    fn sum_raters(&self, users: &Side) -> Result<Side, Error> {
        Ok(prior::sum_raters(users, &self.by_item.pattern))
    }
}
