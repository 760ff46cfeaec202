//! Applies a condition a column at a time, in SQL's three-valued logic.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::bind::{Bound, Scalar};
use super::condition::{Condition, DateLiteral, Literal, Relation, Test};
use super::error::FilterError;
use crate::catalog::{Column, FieldType, ID_FIELD, NO_TEXT, Value};
use crate::ids::Ids;

/// What a filter is applied to.
pub trait ColumnSource {
    type Error: From<FilterError>;

    fn count(&self) -> usize;

    /// A field's column. Rows of untyped text read it as `expected`; typed rows ignore that.
    fn column(&self, name: &str, expected: FieldType) -> Result<Arc<Column>, Self::Error>;
}

/// The rows where `condition` is known to be `wanted`. Rows where it is unknown are in neither answer.
pub(super) fn rows_where<R: ColumnSource>(
    condition: &Condition,
    wanted: bool,
    rows: &R,
) -> Result<FixedBitSet, R::Error> {
    match condition {
        Condition::Not(inner) => rows_where(inner, !wanted, rows),
        Condition::Unknown => Ok(FixedBitSet::with_capacity(rows.count())),
        Condition::Placeholder(placeholder, _) => Err(FilterError::Unbound(placeholder.clone()).into()),
        Condition::All(parts) | Condition::Any(parts) if parts.len() == 1 => rows_where(&parts[0], wanted, rows),
        Condition::All(parts) | Condition::Any(parts) => {
            let needs_all = matches!(condition, Condition::All(_)) == wanted;
            let mut result = FixedBitSet::with_capacity(rows.count());
            result.set_range(.., needs_all);
            for part in parts {
                let part = rows_where(part, wanted, rows)?;
                if needs_all { result.intersect_with(&part) } else { result.union_with(&part) }
            }
            Ok(result)
        }
        Condition::Field(name, test) => {
            let column = rows.column(name, expected_type(test))?;
            let field = FieldTest { name, column: &column, rows: rows.count(), wanted };
            Ok(match test {
                Test::Missing => field.missing(),
                Test::Unknown => FixedBitSet::with_capacity(rows.count()),
                Test::LikeLater(placeholder, _) => return Err(FilterError::Unbound(placeholder.clone()).into()),
                Test::OneOf(values) => field.one_of(values)?,
                Test::Ordered(relation, value) => field.ordered(*relation, value)?,
                Test::Like(pattern) => {
                    field.words("a LIKE pattern", |words| words.iter().map(|word| pattern.is_match(word)).collect())?
                }
                Test::Field(relation, other) => {
                    field.against(*relation, other, &*rows.column(other, FieldType::Number)?)?
                }
            })
        }
    }
}

fn expected_type(test: &Test) -> FieldType {
    let literal = match test {
        Test::OneOf(values) => values.first(),
        Test::Ordered(_, value) => Some(value),
        Test::Field(..) => return FieldType::Number,
        Test::Missing | Test::Like(_) | Test::LikeLater(..) | Test::Unknown => None,
    };
    match literal {
        Some(Literal::Number(..)) => FieldType::Number,
        Some(Literal::Boolean(_)) => FieldType::Boolean,
        Some(Literal::Text(_, DateLiteral::At(_) | DateLiteral::Ambiguous)) => FieldType::Date,
        Some(Literal::Bound(bound)) if matches!(test, Test::Ordered(..)) => {
            let mut kinds = [FieldType::Number, FieldType::Date].into_iter();
            kinds.find(|&kind| bound.as_type(kind).is_some()).unwrap_or(FieldType::Text)
        }
        _ => FieldType::Text,
    }
}

impl Relation {
    #[inline]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Less => a < b,
            Self::AtMost => a <= b,
            Self::Equal => a == b,
            Self::AtLeast => a >= b,
            Self::Greater => a > b,
        }
    }
}

#[inline]
fn bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> FixedBitSet {
    let word =
        |values: &[T]| values.iter().enumerate().fold(0, |word, (at, &value)| word | usize::from(test(value)) << at);
    FixedBitSet::with_capacity_and_blocks(values.len(), values.chunks(usize::BITS as usize).map(word))
}

/// One field under one test.
struct FieldTest<'a> {
    name: &'a str,
    column: &'a Column,
    rows: usize,
    wanted: bool,
}

impl FieldTest<'_> {
    fn wrong_type(&self, other: impl Into<String>) -> FilterError {
        FilterError::WrongType { field: self.name.into(), kind: self.column.kind(), other: other.into() }
    }

    fn mismatch(&self, literal: &Literal) -> FilterError {
        self.wrong_type(match literal {
            Literal::Placeholder(placeholder, _) => return FilterError::Unbound(placeholder.clone()),
            Literal::Bound(bound) => bound.to_string(),
            Literal::Number(_, text) => format!("the number {text}"),
            Literal::Boolean(flag) => flag.to_string(),
            Literal::Text(text, _) => format!("the text '{text}'"),
        })
    }

    fn number(&self, literal: &Literal) -> Result<f64, FilterError> {
        let number = match (self.column.kind(), literal) {
            (FieldType::Number, &Literal::Number(number, _)) => Some(number),
            (FieldType::Boolean, &Literal::Number(flag @ (0.0 | 1.0), _)) => Some(flag),
            (FieldType::Boolean, &Literal::Boolean(flag)) => Some(flag.into()),
            (FieldType::Number, &Literal::Boolean(flag)) if self.holds_only_flags() => Some(flag.into()),
            (FieldType::Date, &Literal::Text(_, DateLiteral::At(time))) => Some(time as f64),
            (kind, Literal::Bound(bound)) => match bound.as_type(kind).or_else(|| self.bound_flag(bound)) {
                Some(Value::Number(number)) => Some(number),
                Some(Value::Boolean(flag)) => Some(flag.into()),
                Some(Value::Date(time)) => Some(time as f64),
                _ => None,
            },
            _ => None,
        };
        number.ok_or_else(|| self.mismatch(literal))
    }

    fn bound_flag<'a>(&self, bound: &'a Bound) -> Option<Value<'a>> {
        bound.as_type(FieldType::Boolean).filter(|_| self.holds_only_flags())
    }

    /// Databases export booleans as 0 and 1.
    fn holds_only_flags(&self) -> bool {
        let is_flag = |value: &f64| value.is_nan() || [0.0, 1.0].contains(value);
        matches!(self.column, Column::Numeric { values, .. } if values.iter().all(is_flag))
    }

    fn text<'a>(&self, literal: &'a Literal) -> Result<&'a str, FilterError> {
        match literal {
            Literal::Text(text, _) | Literal::Bound(Bound { scalar: Scalar::Text(text), .. }) => Ok(text),
            Literal::Number(_, text) if self.name == ID_FIELD || self.column.kind() == FieldType::List => Ok(text),
            _ => Err(self.mismatch(literal)),
        }
    }

    fn each_row(&self, test: impl Fn(usize) -> bool) -> FixedBitSet {
        let mut result = FixedBitSet::with_capacity(self.rows);
        result.extend((0..self.rows).filter(|&row| test(row)));
        result
    }

    fn missing(&self) -> FixedBitSet {
        match self.column {
            Column::Numeric { values, .. } => bits(&values[..self.rows], |value| value.is_nan() == self.wanted),
            Column::Text { codes, .. } => bits(&codes[..self.rows], |code| (code == NO_TEXT) == self.wanted),
            Column::List { members, .. } => self.each_row(|row| members.range(row).is_empty() == self.wanted),
        }
    }

    #[inline]
    fn numbers(&self, values: &[f64], test: impl Fn(f64) -> bool) -> FixedBitSet {
        bits(&values[..self.rows], |value| (test(value) == self.wanted) & !value.is_nan())
    }

    /// Tests each distinct word once. `passing` gives a verdict for each.
    fn words(&self, other: &str, passing: impl FnOnce(&Ids) -> Vec<bool>) -> Result<FixedBitSet, FilterError> {
        match self.column {
            Column::Numeric { .. } => Err(self.wrong_type(other)),
            Column::Text { words, codes } => {
                let passing = passing(words);
                Ok(bits(&codes[..self.rows], |code| passing.get(code as usize) == Some(&self.wanted)))
            }
            // An empty list contains nothing, so that "not a comedy" holds for a film with no genres.
            Column::List { words, members } => {
                let passing = passing(words);
                let any = |row| members.row(row).iter().fold(false, |any, &code| any | passing[code as usize]);
                Ok(self.each_row(|row| any(row) == self.wanted))
            }
        }
    }

    fn one_of(&self, literals: &[Literal]) -> Result<FixedBitSet, FilterError> {
        if let Column::Numeric { values, .. } = self.column {
            let mut numbers = literals.iter().map(|literal| self.number(literal)).collect::<Result<Vec<_>, _>>()?;
            numbers.sort_by(f64::total_cmp);
            return Ok(match numbers[..] {
                [only] => self.numbers(values, |value| value == only),
                _ => self.numbers(values, |value| numbers.get(numbers.partition_point(|&n| n < value)) == Some(&value)),
            });
        }
        let texts = literals.iter().map(|literal| self.text(literal)).collect::<Result<Vec<_>, _>>()?;
        self.words("text", |words| {
            let mut passing = vec![false; words.len()];
            texts.iter().filter_map(|text| words.find(text)).for_each(|code| passing[code as usize] = true);
            passing
        })
    }

    fn ordered(&self, relation: Relation, literal: &Literal) -> Result<FixedBitSet, FilterError> {
        match (self.column, literal) {
            (Column::Numeric { values, .. }, _) => {
                // As a closed range, so that one loop without branches serves every relation.
                let limit = self.number(literal)?;
                let (least, most) = match relation {
                    Relation::Less => (f64::NEG_INFINITY, limit.next_down()),
                    Relation::AtMost => (f64::NEG_INFINITY, limit),
                    Relation::Equal => (limit, limit),
                    Relation::AtLeast => (limit, f64::INFINITY),
                    Relation::Greater => (limit.next_up(), f64::INFINITY),
                };
                Ok(self.numbers(values, |value| (least <= value) & (value <= most)))
            }
            (_, Literal::Bound(bound))
                if self.name == ID_FIELD
                    && let Some(Value::Number(limit)) = bound.as_type(FieldType::Number) =>
            {
                self.ordered(relation, &Literal::Number(limit, String::new()))
            }
            (_, Literal::Text(text, _) | Literal::Bound(Bound { scalar: Scalar::Text(text), .. })) => {
                self.words("text", |words| words.iter().map(|word| relation.holds(word, text)).collect())
            }
            (_, &Literal::Number(limit, _)) if self.name == ID_FIELD => self.words("a number", |ids| {
                ids.iter().map(|id| id.parse().is_ok_and(|id: f64| relation.holds(id, limit))).collect()
            }),
            _ => Err(self.mismatch(literal)),
        }
    }

    fn against(&self, relation: Relation, other_name: &str, other: &Column) -> Result<FixedBitSet, FilterError> {
        if self.column.kind() != other.kind() || other.kind() == FieldType::List {
            return Err(self.wrong_type(format!("`{other_name}`, which is {}", other.kind())));
        }
        Ok(self.each_row(|row| match (self.column.get(row), other.get(row)) {
            (Value::Number(a), Value::Number(b)) => relation.holds(a, b) == self.wanted,
            (Value::Boolean(a), Value::Boolean(b)) => relation.holds(a, b) == self.wanted,
            (Value::Date(a), Value::Date(b)) => relation.holds(a, b) == self.wanted,
            (Value::Text(a), Value::Text(b)) => relation.holds(a, b) == self.wanted,
            _ => false,
        }))
    }
}
