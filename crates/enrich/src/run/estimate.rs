//! What a run would send, worked out without calling any model.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::batcher::PendingRows;
use super::cells::{self, Answer};
use super::stage::{ColumnRun, KeyedInput, Summary};
use crate::cache::Key;
use crate::error::Error;
use crate::spec::ColumnKind;
use crate::sync::lock;
use crate::usage::{BYTES_A_TOKEN, Usage};

/// The length of a typed field's value.
const FIELD_BYTES: usize = 12;

#[derive(Clone, Default)]
struct Unsent {
    keys: HashSet<Key>,
    usage: Usage,
}

pub(super) fn summaries(
    stages: &[ColumnRun],
    blocks: impl Iterator<Item = PendingRows>,
) -> Result<Vec<Summary>, Error> {
    let mut unsent = vec![Unsent::default(); stages.len()];
    for mut block in blocks {
        for (stage, unsent) in stages.iter().zip(&mut unsent) {
            let fields = stage.column.format.fields();
            let cell = |row| stage.job(&fields, &block.texts, row).map_or_else(Ok, |job| foresee(stage, &job, unsent));
            let cells = (0..block.rows).map(cell).collect::<Result<Vec<_>, _>>()?;
            stage.count(&cells);
            block.texts.extend(cells::texts(&stage.column.spec, &cells));
        }
    }
    Ok(stages.iter().zip(unsent).map(|(stage, unsent)| stage.summary(unsent.usage)).collect())
}

/// The cached answer, or a stand-in of about its length for later columns to read.
fn foresee(stage: &ColumnRun, KeyedInput { key, input }: &KeyedInput, unsent: &mut Unsent) -> Result<Answer, Error> {
    let spec = &stage.column.spec;
    let usage = stage.column.forecast(input);
    let picture = |bytes: &[u8]| format!("data:;base64,{}", BASE64_STANDARD.encode(bytes));
    let text = match (stage.cache.get(*key)?, spec.kind()) {
        (Some(Ok(answer)), ColumnKind::Picture) => picture(&answer),
        (Some(Ok(answer)), _) => return Ok(Answer::decode(spec, &answer)),
        (_, kind) => {
            if unsent.keys.insert(*key) {
                unsent.usage += usage;
                lock(&stage.tally).answered += 1;
            }
            let length =
                if spec.fields.is_empty() { (BYTES_A_TOKEN * usage.output_tokens) as usize } else { FIELD_BYTES };
            let name = key.to_string();
            if kind == ColumnKind::Picture {
                picture(name.as_bytes())
            } else {
                name.chars().cycle().take(length).collect()
            }
        }
    };
    Ok(Answer::Values(vec![text.into(); spec.outputs().len()]))
}
