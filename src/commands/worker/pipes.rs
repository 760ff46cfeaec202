//! A task's standard input and output.

use std::io::stdin;

use alsike_cluster::exchange::Parcel;
use anyhow::{Context, Result, ensure};

/// A parcel has to fit in one array of the JVM, with room for its framing.
const MOST_BYTES: usize = 1_800 << 20;

/// Answers wait until all input is read, so the other end can write and then read without a second thread.
#[derive(Default)]
pub struct Pipes {
    answers: Vec<(u32, Parcel)>,
}

/// The parcels on standard input, each with its key, up to the end of their series.
pub fn incoming() -> impl Iterator<Item = Result<(u32, Parcel)>> {
    std::iter::from_fn(|| Parcel::receive(&mut stdin().lock()).map_err(Into::into).transpose()).fuse()
}

/// The job's broadcast, which comes before the partition.
pub fn shared() -> Result<Parcel> {
    Ok(incoming().next().context("the job's broadcast is missing")??.1)
}

impl Pipes {
    pub fn answer(&mut self, key: u32, parcel: Parcel) -> Result<()> {
        ensure!(parcel.bytes() <= MOST_BYTES, "one partition is larger than Spark can hold; ask for more partitions");
        self.answers.push((key, parcel));
        Ok(())
    }

    /// Answers each parcel of the partition with one, under the same key.
    pub fn map(&mut self, mut work: impl FnMut(u32, Parcel) -> Result<Parcel>) -> Result<()> {
        incoming().try_for_each(|next| next.and_then(|(key, parcel)| self.answer(key, work(key, parcel)?)))
    }

    pub fn finish(self) -> Result<()> {
        let mut out = std::io::stdout().lock();
        self.answers.into_iter().try_for_each(|(key, parcel)| parcel.send(key, &mut out))?;
        Ok(Parcel::end_series(&mut out)?)
    }
}
