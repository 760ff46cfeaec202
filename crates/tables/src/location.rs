//! Tells paths from URLs. An address may hold a password, so a refusal never repeats it.

use std::path::Path;

use crate::error::{Error, Result};

/// Refuses anything but a path on this machine.
pub fn check_local(path: &Path) -> Result<()> {
    match s3_address(path)? {
        Some(_) => Err(Error::table(&path.display().to_string(), "is on S3, and must be on this machine")),
        None => Ok(()),
    }
}

/// `path` for a message, unless it may hold a password.
pub(crate) fn shown(path: &Path) -> String {
    let text = path.display().to_string();
    let is_secret = (text.contains('@') || names_password(&text)) && s3_address(path).is_err();
    if is_secret { "a connection string".into() } else { text }
}

fn names_password(text: &str) -> bool {
    let squeezed = text.to_lowercase().replace(char::is_whitespace, "");
    ["password=", "passwd=", "pwd="].iter().any(|key| squeezed.contains(key))
}

/// `bucket/key` of an `s3://` URL, and `None` for a path. Any other URL, and a connection string, is an error.
pub(crate) fn s3_address(path: &Path) -> Result<Option<&str>> {
    if path.exists() {
        return Ok(None);
    }
    let text = path.to_string_lossy();
    let has_password = names_password(&text);
    let refusal = |what: &str| Err(Error::table(what, "cannot stand for a file; give a path or s3://BUCKET/KEY"));
    if let Some(address) = path.to_str().and_then(|url| url.strip_prefix("s3://")) {
        let bucket = address.split('/').next().unwrap_or_default();
        if has_password || bucket.contains([':', '@']) {
            return Err(Error::table("an s3:// URL", "takes no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        return Ok(Some(address));
    }
    let is_scheme = |word: &str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
    // As in `user:password@host`. The colon of a Windows drive comes second.
    let has_login = text.rsplit_once('@').is_some_and(|(login, _)| login.rfind(':').is_some_and(|at| at > 1));
    match text.split_once("://") {
        Some((scheme, _)) if is_scheme(scheme) => refusal(&format!("a {scheme}:// URL")),
        None if !has_password && !has_login => Ok(None),
        _ => refusal("a connection string"),
    }
}
