//! SQL conditions on the fields of items, or on the columns of events.

mod bind;
mod condition;
pub mod correct;
mod error;
mod evaluate;
mod parse;

use fixedbitset::FixedBitSet;

use bind::Binder;
pub use bind::{Argument, Scalar};
use condition::{Condition, Literal, Test};
pub use condition::{DateLiteral, DateReader, Placeholder};
pub use error::{FilterError, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, MAX_FILTER_WORDS};
pub use evaluate::ColumnSource;

/// A filter that has yet to be parsed.
#[derive(Clone, Debug)]
pub struct FilterText {
    pub sql: String,
    pub read_date: DateReader,
}

#[derive(Debug)]
pub struct Filter(Condition);

impl Filter {
    pub fn parse(sql: &str, read_date: DateReader) -> Result<Self, FilterError> {
        let mut condition = parse::condition(sql)?;
        condition.read_dates(read_date);
        Ok(Self(condition))
    }

    /// The rows for which the condition is true. As in SQL, a comparison with a missing value never is.
    pub fn select<R: ColumnSource>(&self, rows: &R) -> Result<FixedBitSet, R::Error> {
        evaluate::rows_where(&self.0, true, rows)
    }

    /// The same condition, with each placeholder replaced by what `argument` gives for it.
    pub fn bind(
        &self,
        argument: &dyn Fn(&Placeholder) -> Result<Argument, FilterError>,
        read_date: DateReader,
    ) -> Result<Self, FilterError> {
        Binder { argument, read_date }.bind(&self.0).map(Self)
    }

    /// The conditions that have no others inside them.
    fn leaves(&self) -> Vec<&Condition> {
        let mut leaves = Vec::new();
        let mut pending = vec![&self.0];
        while let Some(condition) = pending.pop() {
            match condition {
                Condition::All(parts) | Condition::Any(parts) => pending.extend(parts),
                Condition::Not(inner) => pending.push(inner),
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }

    /// The names that the condition mentions.
    pub fn fields(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for leaf in self.leaves() {
            match leaf {
                Condition::Field(name, Test::Field(_, other)) => names.extend([name, other].map(String::as_str)),
                Condition::Field(name, _) => names.push(name),
                _ => {}
            }
        }
        names
    }

    /// Each one once.
    pub fn placeholders(&self) -> Vec<Placeholder> {
        let mut found = Vec::new();
        let mut note = |placeholder: &Placeholder| {
            if !found.contains(placeholder) {
                found.push(placeholder.clone());
            }
        };
        for leaf in self.leaves() {
            if let Condition::Placeholder(placeholder, _) = leaf {
                note(placeholder);
            }
            let (Condition::Field(_, test) | Condition::Placeholder(_, test)) = leaf else { continue };
            let literals = match test {
                Test::OneOf(literals) => &literals[..],
                Test::Ordered(_, literal) => std::slice::from_ref(literal),
                Test::LikeLater(placeholder, _) => {
                    note(placeholder);
                    continue;
                }
                _ => continue,
            };
            for literal in literals {
                if let Literal::Placeholder(placeholder, _) = literal {
                    note(placeholder);
                }
            }
        }
        found
    }
}
