//! What training reports as it goes.

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The tuner is about to try another value of `setting`. `best` is its score so far.
    Trial {
        number: usize,
        setting: &'a str,
        best: Option<f64>,
    },
    Iteration {
        done: usize,
        total: usize,
    },
    Neighbours,
    /// Learning what follows what, or the ranker.
    Order,
    Content,
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);
