//! Puts a request's values in the place of a filter's placeholders. They never pass through the parser.

use std::sync::Arc;

use super::condition::{Condition, DateLiteral, DateReader, Literal, Placeholder, Test};
use super::error::{FilterError, MAX_ALTERNATIVES};
use super::evaluate::{ColumnSource, rows_where};
use super::parse::like;
use crate::catalog::{Column, FieldType, Value};
use crate::time::Millis;

/// One value from a request, or of an item.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// Numbers and flags are text too, as files and URLs spell them.
    Text(String),
    Date(Millis),
}

/// What a placeholder stands for: a missing value, or else one value or the members of a list.
pub type Argument = Option<Vec<Scalar>>;

impl Scalar {
    /// The value of a field, or its members.
    pub fn all_of(value: Value) -> Vec<Self> {
        match value {
            Value::Null => Vec::new(),
            Value::Number(number) => vec![Self::Text(number.to_string())],
            Value::Boolean(flag) => vec![Self::Text(flag.to_string())],
            Value::Date(time) => vec![Self::Date(time)],
            Value::Text(text) => vec![Self::Text(text.into())],
            Value::List(members) => members.into_iter().map(|member| Self::Text(member.into())).collect(),
        }
    }
}

/// A value, with all that it can be read as.
#[derive(Clone, Debug)]
pub(super) struct Bound {
    pub placeholder: Placeholder,
    pub scalar: Scalar,
    read_date: DateReader,
}

impl Bound {
    pub fn as_type(&self, kind: FieldType) -> Option<Value<'_>> {
        let text = match &self.scalar {
            Scalar::Date(time) => return (kind == FieldType::Date).then_some(Value::Date(*time)),
            Scalar::Text(text) => text,
        };
        match kind {
            FieldType::Text | FieldType::List => Some(Value::Text(text)),
            FieldType::Number => text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Number),
            FieldType::Boolean => match text.trim().to_lowercase().as_str() {
                "true" | "1" => Some(Value::Boolean(true)),
                "false" | "0" => Some(Value::Boolean(false)),
                _ => None,
            },
            FieldType::Date => match (self.read_date)(text) {
                DateLiteral::At(time) => Some(Value::Date(time)),
                _ => None,
            },
        }
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.scalar {
            Scalar::Text(text) => write!(out, "`{}`, which is '{text}'", self.placeholder),
            Scalar::Date(_) => write!(out, "`{}`, which is a date", self.placeholder),
        }
    }
}

/// A placeholder's values as the rows of a column, so that they are tested as a field is.
struct BoundRows(Vec<Bound>);

impl ColumnSource for BoundRows {
    type Error = FilterError;

    fn count(&self) -> usize {
        self.0.len().max(1)
    }

    fn column(&self, _: &str, expected: FieldType) -> Result<Arc<Column>, FilterError> {
        let has_dates = self.0.iter().any(|bound| matches!(bound.scalar, Scalar::Date(_)));
        let kind = if has_dates { FieldType::Date } else { expected };
        let mut column = Column::new(kind);
        for bound in &self.0 {
            let field = bound.placeholder.to_string();
            let wrong_type = FilterError::WrongType { field, kind: FieldType::Text, other: kind.to_string() };
            column.push(&bound.as_type(kind).ok_or(wrong_type)?);
        }
        Ok(Arc::new(column.resized(self.0.len(), self.count())))
    }
}

pub(super) struct Binder<'a> {
    pub argument: &'a dyn Fn(&Placeholder) -> Result<Argument, FilterError>,
    pub read_date: DateReader,
}

impl Binder<'_> {
    fn values(&self, placeholder: &Placeholder) -> Result<Option<Vec<Bound>>, FilterError> {
        let bound = |scalar| Bound { placeholder: placeholder.clone(), scalar, read_date: self.read_date };
        Ok((self.argument)(placeholder)?.map(|scalars| scalars.into_iter().map(bound).collect()))
    }

    /// `None` for a missing value.
    fn literals(&self, literal: &Literal) -> Result<Option<Vec<Literal>>, FilterError> {
        let Literal::Placeholder(placeholder, arithmetic) = literal else { return Ok(Some(vec![literal.clone()])) };
        let calculated = |bound: Bound| match (arithmetic, bound.as_type(FieldType::Number)) {
            (None, _) => Ok(Literal::Bound(bound)),
            (Some((times, plus)), Some(Value::Number(number))) => {
                let result = number * times + plus;
                Ok(Literal::Number(result, result.to_string()))
            }
            _ => Err(FilterError::NoNumber(placeholder.clone())),
        };
        self.values(placeholder)?.map(|values| values.into_iter().map(calculated).collect()).transpose()
    }

    /// Tests of which one has to pass, since several values pass a test if any of them does.
    fn tests(&self, test: &Test) -> Result<Vec<Test>, FilterError> {
        let unknown = || vec![Test::Unknown];
        Ok(match test {
            Test::OneOf(literals) => {
                let values = literals.iter().map(|it| self.literals(it)).collect::<Result<Vec<_>, _>>()?;
                let missing = values.iter().any(Option::is_none).then_some(Test::Unknown);
                [Test::OneOf(values.into_iter().flatten().flatten().collect())].into_iter().chain(missing).collect()
            }
            Test::Ordered(relation, literal) => match self.literals(literal)? {
                None => unknown(),
                Some(values) if values.len() > MAX_ALTERNATIVES => return Err(FilterError::TooManyValues),
                Some(values) => values.into_iter().map(|value| Test::Ordered(*relation, value)).collect(),
            },
            Test::LikeLater(placeholder, style) => match self.values(placeholder)?.as_deref() {
                None => unknown(),
                Some([Bound { scalar: Scalar::Text(pattern), .. }]) => vec![like(pattern, *style)?],
                Some(_) => return Err(FilterError::Unsupported { what: "a LIKE pattern that is not one text".into() }),
            },
            _ => vec![test.clone()],
        })
    }

    fn any(&self, name: &str, test: &Test) -> Result<Condition, FilterError> {
        Ok(Condition::Any(self.tests(test)?.into_iter().map(|test| Condition::Field(name.into(), test)).collect()))
    }

    pub fn bind(&self, condition: &Condition) -> Result<Condition, FilterError> {
        let all = |parts: &[Condition]| parts.iter().map(|part| self.bind(part)).collect::<Result<_, _>>();
        Ok(match condition {
            Condition::All(parts) => Condition::All(all(parts)?),
            Condition::Any(parts) => Condition::Any(all(parts)?),
            Condition::Not(inner) => Condition::Not(Box::new(self.bind(inner)?)),
            Condition::Unknown => Condition::Unknown,
            Condition::Field(name, test) => self.any(name, test)?,
            Condition::Placeholder(placeholder, test) => {
                let rows = BoundRows(self.values(placeholder)?.unwrap_or_default());
                let condition = self.any(&placeholder.to_string(), test)?;
                match (rows_where(&condition, true, &rows)?, rows_where(&condition, false, &rows)?) {
                    (passing, _) if !passing.is_clear() => Condition::All(Vec::new()),
                    (_, failing) if failing.is_full() => Condition::Any(Vec::new()),
                    _ => Condition::Unknown,
                }
            }
        })
    }
}
