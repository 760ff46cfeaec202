//! Completes a connection string as libpq does: from `PG*` variables, and from files in the home folder.

use super::syntax::{self, Settings};
use crate::database::Outcome;

/// Settings that cannot be honoured, with the values of each that ask for nothing.
const UNSUPPORTED: [(&str, &[&str]); 11] = [
    ("service", &[]),
    ("ssl", &[]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
    ("sslpassword", &[]),
    ("sslcertmode", &["allow"]),
    ("ssl_max_protocol_version", &["TLSv1.3"]),
    ("requiressl", &["0"]),
    ("requirepeer", &[]),
    ("require_auth", &[]),
    ("gssencmode", &["disable", "prefer"]),
];
const HOME_FILES: [(&str, &str); 5] = [
    ("passfile", ".pgpass"),
    ("sslrootcert", ".postgresql/root.crt"),
    ("sslcrl", ".postgresql/root.crl"),
    ("sslcert", ".postgresql/postgresql.crt"),
    ("sslkey", ".postgresql/postgresql.key"),
];

fn variable(keyword: &str) -> String {
    match keyword {
        "dbname" => "PGDATABASE".into(),
        "application_name" => "PGAPPNAME".into(),
        "connect_timeout" => "PGCONNECT_TIMEOUT".into(),
        _ => format!("PG{}", keyword.replace('_', "").to_uppercase()),
    }
}

pub(super) fn read(text: &str) -> Outcome<Settings> {
    let from_variables = syntax::keywords().filter_map(|name| Some((name, std::env::var(variable(name)).ok()?)));
    let from_home = HOME_FILES.into_iter().filter_map(|(keyword, name)| {
        let path = std::env::home_dir()?.join(name);
        path.exists().then(|| (keyword, path.display().to_string()))
    });
    // A later source overrides an earlier one.
    let all = from_home.chain(from_variables).chain(syntax::parse(text)?);
    let settings = all.filter(|(_, value)| !value.is_empty()).collect();
    syntax::check_separation(&settings)?;
    for (keyword, harmless) in UNSUPPORTED {
        if settings.get(keyword).is_some_and(|value| !harmless.contains(&value.as_str())) {
            return Err(format!("its setting {keyword} (or {}) is not supported", variable(keyword)).into());
        }
    }
    Ok(settings)
}

/// From the first line of a `.pgpass` file that matches the host, port, database and user.
pub(super) fn stored_password(passfile: &str, wanted: [&str; 4]) -> Option<String> {
    std::fs::read_to_string(passfile).ok()?.lines().find_map(|line| {
        let mut fields = vec![String::new()];
        let mut signs = line.chars();
        while let Some(sign) = signs.next() {
            match sign {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(signs.next()),
                _ => fields.last_mut()?.push(sign),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}
