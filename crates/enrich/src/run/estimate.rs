//! What a run would send, worked out without calling any model.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cells::{self, Cell};
use super::stage::{Job, Stage};
use super::{Rows, Run, Summary, Ticket};
use crate::cache::Key;
use crate::control::lock;
use crate::error::Error;
use crate::spec::Kind;
use crate::usage::{BYTES_A_TOKEN, Usage};

/// The length of a typed field's value.
const FIELD_BYTES: usize = 12;

#[derive(Clone, Default)]
struct Unsent {
    keys: HashSet<Key>,
    usage: Usage,
}

impl Run {
    pub fn estimate(&self, source: impl Iterator<Item = Rows>) -> Result<Vec<Summary>, Error> {
        let mut unsent = vec![Unsent::default(); self.stages.len()];
        for mut block in source.map(|rows| self.block(rows)) {
            for (stage, unsent) in self.stages.iter().zip(&mut unsent) {
                let fields = stage.column.recipe.fields();
                let cell = |row| match stage.job(&fields, &block.texts, row) {
                    Ok(job) => foresee(stage, &job, unsent),
                    Err(Ticket::Failed(reason)) => Ok(Cell::Failed(reason)),
                    Err(_) => Ok(Cell::Blank),
                };
                let cells = (0..block.rows).map(cell).collect::<Result<Vec<_>, _>>()?;
                stage.count(&cells);
                block.texts.extend(cells::texts(&stage.column.spec, &cells));
            }
        }
        Ok(self.stages.iter().zip(unsent).map(|(stage, unsent)| stage.summary(unsent.usage)).collect())
    }
}

/// The cached answer, or a stand-in of about its length for later columns to read.
fn foresee(stage: &Stage, Job { key, draft }: &Job, unsent: &mut Unsent) -> Result<Cell, Error> {
    let (spec, usage) = (&stage.column.spec, stage.column.forecast(draft));
    let picture = |bytes: &[u8]| format!("data:;base64,{}", BASE64_STANDARD.encode(bytes));
    let text = match (stage.cache.get(*key)?, spec.kind()) {
        (Some(Ok(answer)), Kind::Picture) => picture(&answer),
        (Some(Ok(answer)), _) => return Ok(Cell::of_answer(spec, &answer)),
        (_, kind) => {
            if unsent.keys.insert(*key) {
                unsent.usage += usage;
                lock(&stage.tally).answered += 1;
            }
            let length =
                if spec.fields.is_empty() { (BYTES_A_TOKEN * usage.output_tokens) as usize } else { FIELD_BYTES };
            let name = key.to_string();
            if kind == Kind::Picture { picture(name.as_bytes()) } else { name.chars().cycle().take(length).collect() }
        }
    };
    Ok(Cell::Values(vec![text.into(); spec.outputs().len()]))
}
