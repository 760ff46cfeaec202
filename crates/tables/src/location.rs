//! Tells paths from URLs. An address may hold a password, so a refusal never repeats it.

use std::path::Path;

use crate::error::{Error, Result};

/// `bucket/key` of an `s3://` URL, and `None` for a path. Any other URL, and a connection string, is an error.
pub(crate) fn s3_address(path: &Path) -> Result<Option<&str>> {
    if path.exists() {
        return Ok(None);
    }
    let text = path.to_string_lossy();
    let squeezed = text.to_lowercase().replace(char::is_whitespace, "");
    let names_password = ["password=", "passwd=", "pwd="].iter().any(|key| squeezed.contains(key));
    let refusal = |what: &str| Err(Error::table(what, "cannot stand for a file; give a path or s3://BUCKET/KEY"));
    if let Some(address) = path.to_str().and_then(|url| url.strip_prefix("s3://")) {
        let bucket = address.split('/').next().unwrap_or_default();
        if names_password || bucket.contains([':', '@']) {
            return Err(Error::table("an s3:// URL", "takes no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        return Ok(Some(address));
    }
    let is_scheme = |word: &str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
    // As in `user:password@host`. The colon of a Windows drive comes second.
    let has_login = text.rsplit_once('@').is_some_and(|(login, _)| login.rfind(':').is_some_and(|at| at > 1));
    match text.split_once("://") {
        Some((scheme, _)) if is_scheme(scheme) => refusal(&format!("a {scheme}:// URL")),
        None if !names_password && !has_login => Ok(None),
        _ => refusal("a connection string"),
    }
}
