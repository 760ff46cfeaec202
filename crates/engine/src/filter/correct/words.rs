//! Splits a filter into words, however wrong it is, so that each can be replaced where it stands.

const QUOTES: [(&str, &str); 5] = [("'", "'"), ("\"", "\""), ("`", "`"), ("‘’‚", "’‘'"), ("“”„«", "”“\"»")];
const SIGNS: &str = "<>=!&|≤≥≠";
const KEYWORDS: [&str; 13] =
    ["and", "or", "not", "in", "between", "like", "ilike", "escape", "is", "null", "true", "false", "any"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// A name, a keyword, a number or a placeholder.
    Bare,
    /// With what stands between the quotes.
    Quoted(String),
    Sign,
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub kind: Kind,
    pub spelling: String,
    pub follows_space: bool,
}

impl Word {
    pub fn keyword(spelling: &str) -> Self {
        Self { kind: Kind::Bare, spelling: spelling.into(), follows_space: true }
    }

    pub fn is(&self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.spelling.eq_ignore_ascii_case(spelling))
    }

    pub fn is_comparison(&self) -> bool {
        self.is(&["=", "==", "!=", "<>", "<", "<=", ">", ">="])
    }

    pub fn is_number(&self) -> bool {
        is_number(&self.spelling)
    }

    /// What it calls a field, if it is spelled as a name.
    pub fn name(&self) -> Option<&str> {
        let is_placeholder = self.spelling.starts_with(':') || self.spelling.to_lowercase().starts_with("item.");
        match &self.kind {
            Kind::Bare if !(self.is(&KEYWORDS) || self.is_number() || is_placeholder) => Some(&self.spelling),
            Kind::Quoted(name) if self.spelling.starts_with(['"', '`']) => Some(name),
            _ => None,
        }
    }

    /// Its value, if it is spelled as text.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Quoted(text) if self.spelling.starts_with('\'') => Some(text),
            _ => None,
        }
    }

    pub fn set_text(&mut self, text: &str) {
        self.spelling = format!("'{}'", text.replace('\'', "''"));
        self.kind = Kind::Quoted(text.into());
    }

    pub fn set_name(&mut self, name: &str) {
        let is_plain =
            name.starts_with(char::is_alphabetic) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        self.spelling = name.into();
        self.kind = Kind::Bare;
        if !is_plain || self.is(&KEYWORDS) {
            self.spelling = format!("\"{}\"", name.replace('"', "\"\""));
            self.kind = Kind::Quoted(name.into());
        }
    }
}

pub(super) fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// The length of the quoted word at the start of `rest`, and its content. A quote that is never closed takes the rest.
fn quoted(rest: &str, closing: &str) -> (usize, String) {
    let mut content = String::new();
    let mut letters = rest.char_indices().skip(1).peekable();
    while let Some((at, letter)) = letters.next() {
        let is_quote = closing.contains(letter) && letters.next_if(|&(_, next)| next == letter).is_none();
        // The quote inside Baker's closes nothing.
        let is_apostrophe = letters.peek().is_some_and(|&(_, next)| next.is_alphabetic());
        if is_quote && !is_apostrophe {
            return (at + letter.len_utf8(), content);
        }
        content.push(letter);
    }
    (rest.len(), content)
}

pub(super) fn split(sql: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut rest = sql;
    while let Some(first) = rest.trim_start().chars().next() {
        let follows_space = rest.starts_with(char::is_whitespace);
        rest = rest.trim_start();
        let run = |belongs: fn(char) -> bool| rest.find(|letter| !belongs(letter)).unwrap_or(rest.len());
        let (length, kind) = match QUOTES.iter().find(|(opening, _)| opening.contains(first)) {
            Some((_, closing)) => {
                let (length, content) = quoted(rest, closing);
                (length, Kind::Quoted(content))
            }
            None if SIGNS.contains(first) => (run(|letter| SIGNS.contains(letter)), Kind::Sign),
            None if first.is_alphanumeric() || "_:%".contains(first) => {
                (run(|letter| letter.is_alphanumeric() || "_:.%-'’".contains(letter)), Kind::Bare)
            }
            None => (first.len_utf8(), Kind::Sign),
        };
        words.push(Word { kind, spelling: rest[..length].into(), follows_space });
        rest = &rest[length..];
    }
    words
}

pub(super) fn join(words: &[Word]) -> String {
    let parts = words.iter().flat_map(|word| [if word.follows_space { " " } else { "" }, &word.spelling]);
    parts.collect::<String>().trim().into()
}
