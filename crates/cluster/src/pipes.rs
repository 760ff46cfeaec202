//! A task's standard input and output.

use std::io::stdin;

use anyhow::{Context, Result, ensure};

use crate::message::Message;

/// A message has to fit in one array of the JVM, with room for its framing.
const MOST_BYTES: usize = 1_800 << 20;

pub const INPUT_CHANGED: &str =
    "the input gave other rows when Spark read it again; train on a table that stays as it is, or save the rows first";

/// Answers wait until all input is read, so the other end can write and then read without a second thread.
#[derive(Default)]
pub struct Pipes {
    answers: Vec<(u32, Message)>,
}

/// The messages on standard input, each with its key, up to the end of their series.
pub fn incoming() -> impl Iterator<Item = Result<(u32, Message)>> {
    std::iter::from_fn(|| Message::receive(&mut stdin().lock()).map_err(Into::into).transpose()).fuse()
}

/// The job's broadcast, which comes before the partition.
pub fn shared() -> Result<Message> {
    Ok(incoming().next().context("the job's broadcast is missing")??.1)
}

impl Pipes {
    pub fn answer(&mut self, key: u32, message: Message) -> Result<()> {
        ensure!(message.bytes() <= MOST_BYTES, "one partition is larger than Spark can hold; ask for more partitions");
        self.answers.push((key, message));
        Ok(())
    }

    /// Answers each message of the partition with one, under the same key.
    pub fn map(&mut self, mut work: impl FnMut(u32, Message) -> Result<Message>) -> Result<()> {
        incoming().try_for_each(|next| next.and_then(|(key, message)| self.answer(key, work(key, message)?)))
    }

    pub fn finish(self) -> Result<()> {
        let mut out = std::io::stdout().lock();
        self.answers.into_iter().try_for_each(|(key, message)| message.send(key, &mut out))?;
        Ok(Message::end_series(&mut out)?)
    }
}
