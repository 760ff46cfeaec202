//! The library's messages name options as flags and frames by their mounted paths. Here they become arguments.

use alsike_tables::table::with_frame_names;

use crate::flags::takes_value;

/// What follows a flag in a sentence about it. Any other word there is its value.
const PROSE: [&str; 20] = [
    "a", "and", "by", "cannot", "disagree", "does", "folder", "in", "left", "must", "name", "names", "needs", "or",
    "take", "that", "to", "when", "with", "would",
];

/// The value that `text` starts with, as a shell would read it, and the rest.
fn split_value(text: &str) -> Option<(String, &str)> {
    if let Some(quote) = text.chars().next().filter(|letter| "'\"".contains(*letter)) {
        let (value, rest) = text[1..].split_once(quote)?;
        return match rest.strip_prefix(r"\'").and_then(split_value) {
            Some((more, rest)) => Some((format!("{value}'{more}"), rest)),
            None => Some((value.into(), rest)),
        };
    }
    let word = text.split(char::is_whitespace).next()?.trim_end_matches([',', ';', ':', '.', ')', '`']);
    (!word.is_empty() && !PROSE.contains(&word)).then(|| (word.into(), &text[word.len()..]))
}

/// `item-column article, ...` as `item_column="article"`, and the rest. `None` if it starts with no flag's name.
fn split_argument(text: &str) -> Option<(String, &str)> {
    let (flag, rest) = text.split_at(text.find(|it: char| !it.is_ascii_lowercase() && it != '-').unwrap_or(text.len()));
    if let Some(after) = text.strip_prefix("param ") {
        let (name, rest) = after.split_once("=VALUE")?;
        return Some((format!("params={{{name:?}: VALUE}}"), rest));
    }
    let keyword = flag.replace('-', "_");
    if !takes_value(flag)? {
        return Some((format!("{keyword}=True"), rest));
    }
    Some(match rest.strip_prefix([' ', '=']).and_then(split_value) {
        Some((value, rest)) if value.parse::<f64>().is_ok_and(f64::is_finite) => (format!("{keyword}={value}"), rest),
        Some((value, rest)) => (format!("{keyword}={value:?}"), rest),
        None => (keyword, rest),
    })
}

pub fn spelled(message: &str) -> String {
    let message = with_frame_names(message);
    let mut text = String::new();
    let mut follows_argument = false;
    let mut rest = message.as_str();
    while let Some((before, after)) = rest.split_once("--") {
        let starts_word = !before.ends_with(|letter: char| letter.is_alphanumeric() || letter == '/');
        let (argument, after) = split_argument(after).filter(|_| starts_word).unwrap_or(("--".into(), after));
        // Flags in a row are arguments in a list.
        text += if before == " " && follows_argument { ", " } else { before };
        follows_argument = argument != "--";
        text += &argument;
        rest = after;
    }
    text + rest
}
