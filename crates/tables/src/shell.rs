//! Users' text in the commands that errors suggest.

/// As it would be typed in a shell.
pub fn quoted(text: &str) -> String {
    match !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// A flag with its value, which may itself start with a dash.
pub fn flag(name: &str, value: &str) -> String {
    format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value))
}
