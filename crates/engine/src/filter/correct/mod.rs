//! Guesses what a wrong filter was meant to say. The guess is only ever shown, never applied.

mod words;

use words::{Kind, Word, is_number};

use crate::catalog::{Column, Field, FieldType, ID_FIELD, find_field};

/// A longer filter was written by a program, and would not fit in a message.
const MAX_BYTES: usize = 1000;
/// A column with more distinct values holds titles or ids, and would take too long to compare with.
const MAX_VALUES: usize = 5000;
const MAX_VALUE_BYTES: usize = 64;

/// What other languages and word processors write, and what SQL does.
const SIGNS: [(&str, &str); 14] = [
    ("&&", "AND"),
    ("&", "AND"),
    ("||", "OR"),
    ("|", "OR"),
    ("!", "NOT"),
    ("===", "="),
    ("!==", "!="),
    ("=>", ">="),
    ("=<", "<="),
    ("≥", ">="),
    ("≤", "<="),
    ("≠", "!="),
    ("[", "("),
    ("]", ")"),
];

/// Another filter, and what was wrong with the first.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; did you mean: {sql}")]
pub struct Correction {
    pub reason: String,
    pub sql: String,
}

/// Mends the spelling of a filter that was refused. The caller has to check that the result is valid.
pub fn mended(sql: &str, fields: &[Field]) -> Option<Correction> {
    let mut draft = Draft::new(sql, fields)?;
    draft.mend_quotes();
    draft.mend_signs();
    draft.mend_names();
    draft.mend_values();
    draft.mend_types();
    draft.mend_ranges();
    draft.use_nearest_values();
    draft.correction()
}

/// For a valid filter: puts the nearest value in place of each that no item has.
pub fn with_nearest_values(sql: &str, fields: &[Field]) -> Option<Correction> {
    let mut draft = Draft::new(sql, fields)?;
    draft.use_nearest_values();
    draft.correction()
}

/// The one with the fewest edits from `typed` in any letter case, if a slip could explain them.
fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.trim().to_lowercase();
    let most_edits = (typed.chars().count() / 3).min(2);
    let alike_in_length = known.filter(|known| known.len().abs_diff(typed.len()) <= 2 * most_edits);
    let edits = alike_in_length.map(|known| (strsim::osa_distance(&typed, &known.to_lowercase()), known));
    edits.min().filter(|&(edits, _)| edits <= most_edits).map(|(_, known)| known)
}

struct Draft<'a> {
    words: Vec<Word>,
    fields: &'a [Field],
    reasons: Vec<String>,
}

impl<'a> Draft<'a> {
    fn new(sql: &str, fields: &'a [Field]) -> Option<Self> {
        (sql.len() <= MAX_BYTES).then(|| Self { words: words::split(sql), fields, reasons: Vec::new() })
    }

    fn note(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    fn correction(self) -> Option<Correction> {
        let sql = words::join(&self.words);
        (!self.reasons.is_empty()).then(|| Correction { reason: self.reasons.join(", and "), sql })
    }

    fn field_at(&self, at: usize) -> Option<&'a Field> {
        let names = self.fields.iter().map(|field| field.name.as_str());
        Some(&self.fields[find_field(names, self.words.get(at)?.name()?).ok()?])
    }

    fn is_field(&self, at: usize) -> bool {
        self.field_at(at).is_some() || self.words.get(at).and_then(Word::name) == Some(ID_FIELD)
    }

    /// The place of the field that the word at `at` is compared with, as in `field = word`, `field NOT IN (1, word)`
    /// and `word IN field`.
    fn subject_of(&self, at: usize) -> Option<usize> {
        let is = |at: usize, spellings: &[&str]| self.words.get(at).is_some_and(|word| word.is(spellings));
        let mut before = at;
        while before >= 2 && is(before - 1, &[","]) {
            before -= 2;
        }
        let operator = match before.checked_sub(1) {
            Some(bracket) if is(bracket, &["("]) => bracket.checked_sub(1).filter(|&at| is(at, &["in"])),
            Some(at) => Some(at).filter(|&at| self.words[at].is_comparison() || is(at, &["like", "ilike"])),
            None => None,
        };
        let left = operator.and_then(|at| at.checked_sub(1)).and_then(|at| at.checked_sub(is(at, &["not"]).into()));
        let right = is(at + 1, &["in", "="]).then_some(at + 2);
        left.into_iter().chain(right).find(|&subject| self.is_field(subject))
    }

    fn mend_quotes(&mut self) {
        for at in 0..self.words.len() {
            let word = &mut self.words[at];
            let Kind::Quoted(content) = word.kind.clone() else { continue };
            if word.name().is_some() {
                continue;
            }
            let before = word.spelling.clone();
            word.set_text(&content);
            if !before.starts_with('\'') {
                self.note("text goes in straight single quotes");
            } else if before != word.spelling {
                self.note("each quote must be closed, and one inside text is written twice");
            }
        }
    }

    fn mend_signs(&mut self) {
        if self.words.first().is_some_and(|word| word.is(&["where"])) && !self.is_field(0) {
            self.words.remove(0);
            self.note("WHERE is left out");
        }
        for at in 0..self.words.len() {
            let Some((wrong, right)) = SIGNS.iter().find(|(wrong, _)| self.words[at].is(&[wrong])) else { continue };
            self.note(format!("`{wrong}` is written `{right}`"));
            self.words[at].spelling = (*right).into();
            if right.starts_with(char::is_alphabetic) {
                self.words[at].kind = Kind::Bare;
                self.words[at..].iter_mut().take(2).for_each(|word| word.follows_space = true);
            }
        }
        for at in 1..self.words.len() {
            if self.words[at].is(&["null"]) && self.words[at - 1].is(&["=", "==", "!=", "<>"]) {
                let test = if self.words[at - 1].is(&["=", "=="]) { "IS" } else { "IS NOT" };
                self.words.splice(at - 1..=at, [Word::keyword(test), Word::keyword("NULL")]);
                self.note("a missing value is tested with IS NULL");
            }
        }
    }

    fn mend_names(&mut self) {
        for at in 0..self.words.len() {
            let starts_test = at == 0 || self.words[at - 1].is(&["and", "or", "not", "(", "in"]);
            if !starts_test || self.is_field(at) || self.subject_of(at).is_some() {
                continue;
            }
            let Some(typed) = self.words[at].name().map(String::from) else { continue };
            if let Some(name) = nearest(&typed, self.fields.iter().map(|field| field.name.as_str())) {
                self.words[at].set_name(name);
                self.note(format!("there is no field `{typed}`"));
            }
        }
    }

    /// Quotes the names that are no fields and stand where a value does, such as `Kitchen` or `Home and garden`.
    fn mend_values(&mut self) {
        let mut at = 0;
        while at < self.words.len() {
            let is_stray = !self.is_field(at) && self.subject_of(at).is_some();
            if let Some(name) = self.words[at].name().filter(|_| is_stray).map(String::from) {
                let more = self.words[at + 1..].iter().take_while(|it| it.kind == Kind::Bare && it.name().is_some());
                let end = at + 1 + more.count();
                let text = if end > at + 1 { words::join(&self.words[at..end]) } else { name };
                self.words.drain(at + 1..end);
                self.words[at].set_text(&text);
                self.note("text goes in single quotes");
            }
            at += 1;
        }
    }

    fn mend_types(&mut self) {
        for at in 0..self.words.len() {
            let Some(field) = self.subject_of(at).and_then(|subject| self.field_at(subject)) else { continue };
            let word = &mut self.words[at];
            let text = word.text().map(str::to_lowercase);
            match (field.column.kind(), text) {
                (FieldType::Text, None) if word.is_number() => word.set_text(&word.spelling.clone()),
                (FieldType::Number, Some(text)) if is_number(&text) => *word = Word::keyword(&text),
                (FieldType::Boolean, Some(text)) if text == "true" || text == "false" => *word = Word::keyword(&text),
                _ => continue,
            }
            self.note(format!("`{}` is {}", field.name, field.column.kind()));
        }
    }

    /// Such as `10 < price < 20`.
    fn mend_ranges(&mut self) {
        for at in (1..self.words.len().saturating_sub(1)).rev() {
            if self.is_field(at) && self.words[at - 1].is_comparison() && self.words[at + 1].is_comparison() {
                let again = Word { follows_space: true, ..self.words[at].clone() };
                self.words.splice(at + 1..at + 1, [Word::keyword("AND"), again]);
                self.note("a range takes two comparisons");
            }
        }
    }

    fn use_nearest_values(&mut self) {
        for at in 0..self.words.len() {
            let Some(subject) = self.subject_of(at) else { continue };
            let between = &self.words[subject.min(at) + 1..subject.max(at)];
            if between.iter().any(|word| word.is(&["like", "ilike", "<", "<=", ">", ">="])) {
                continue;
            }
            let Some((field, typed)) = self.field_at(subject).zip(self.words[at].text()) else { continue };
            let (Column::Text { words: values, .. } | Column::List { words: values, .. }) = &*field.column else {
                continue;
            };
            if values.len() > MAX_VALUES || typed.len() > MAX_VALUE_BYTES || values.find(typed).is_some() {
                continue;
            }
            if let Some(value) = nearest(typed, values.iter()) {
                self.note(format!("no item has '{typed}' in `{}`", field.name));
                self.words[at].set_text(value);
            }
        }
    }
}

#[cfg(test)]
mod tests;
