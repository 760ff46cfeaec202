//! The two spellings of a libpq connection string: a URL, and `keyword=value` pairs.
//!
//! Any piece of a malformed string may belong to a password, so no error quotes one.

use std::collections::BTreeMap;

use crate::database::Outcome;

pub(super) type Settings = BTreeMap<&'static str, String>;

const KEYWORDS: &str = "host hostaddr port dbname user password passfile options application_name connect_timeout \
    fallback_application_name client_encoding keepalives keepalives_idle keepalives_interval keepalives_count \
    keepalives_retries tcp_user_timeout target_session_attrs load_balance_hosts channel_binding service ssl sslmode \
    sslnegotiation sslrootcert sslcert sslkey sslcertmode sslpassword sslcrl sslcrldir sslsni sslcompression \
    ssl_min_protocol_version ssl_max_protocol_version requiressl requirepeer require_auth gssencmode";
const FORM: &str = "it should be postgres://USER:PASSWORD@HOST:PORT/DATABASE?KEYWORD=VALUE, with signs in the password \
    percent-encoded, or \"host=HOST user=USER password='PASSWORD' dbname=DATABASE\", with libpq's keywords";

pub(super) fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.split(' ')
}

/// The keyword and the rest of a text that starts with `keyword=`.
fn assignment(text: &str) -> Option<(&'static str, &str)> {
    let (name, rest) = text.split_once('=')?;
    Some((keywords().find(|keyword| keyword.eq_ignore_ascii_case(name.trim()))?, rest))
}

/// Whether `text` has `password=` in it, other than in the name of a Hive folder such as `has_password=true`.
fn assigns_password(text: &str) -> bool {
    let text = text.to_lowercase().replace(" =", "=");
    let mut places = text.match_indices("password=").chain(text.match_indices("pwd="));
    places.any(|(place, _)| !text[..place].ends_with(['_', '/']))
}

/// Also true of a mistyped one, which as a path would put its password in a message or a file's name.
pub(super) fn is_connection_string(text: &str) -> bool {
    let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
    let has_scheme = scheme.to_lowercase().contains("postgres") || text.to_lowercase().starts_with("postgres:");
    let has_credentials = rest.split_once(':').is_some_and(|(user, rest)| {
        rest.contains('@') && (!user.contains('/') || user.to_lowercase().contains("postgres//"))
    });
    // `user=7/events.csv` is a Hive folder, but `host=/run/postgresql` is a socket.
    let has_pairs = assignment(text).is_some_and(|(_, rest)| {
        rest.find('/').is_none_or(|place| place == 0) || rest.split([' ', ';']).any(|word| assignment(word).is_some())
    });
    has_scheme || assigns_password(text) || (has_credentials || has_pairs) && !std::path::Path::new(text).exists()
}

pub(super) fn parse(text: &str) -> Outcome<Settings> {
    let text = text.trim();
    let settings = if assignment(text).is_some() { parse_pairs(text) } else { parse_url(text) }.ok_or(FORM)?;
    Ok(settings)
}

/// Refuses a value that has swallowed a password, as a wrong separator makes it do. Hosts and names are shown.
pub(super) fn check_separation(settings: &Settings) -> Outcome<()> {
    let is_run_on = |(&keyword, value): (&&str, &String)| match keyword {
        "password" | "sslpassword" => false,
        "host" if value.contains(['@', '=', '?']) => true,
        _ => assigns_password(value) || value.contains("://"),
    };
    if settings.iter().any(is_run_on) { Err(FORM.into()) } else { Ok(()) }
}

fn parse_pairs(mut text: &str) -> Option<Settings> {
    let mut settings = Settings::new();
    while !text.is_empty() {
        let (keyword, rest) = assignment(text)?;
        let mut signs = rest.trim_start().chars();
        let is_quoted = signs.as_str().starts_with('\'') && signs.next().is_some();
        let mut value = String::new();
        loop {
            match signs.next() {
                Some('\\') => value.extend(signs.next()),
                Some('\'') if is_quoted => break,
                Some(sign) if is_quoted || !sign.is_whitespace() => value.push(sign),
                None if is_quoted => return None,
                _ => break,
            }
        }
        settings.insert(keyword, value);
        text = signs.as_str().trim_start();
    }
    Some(settings)
}

fn parse_url(text: &str) -> Option<Settings> {
    let (scheme, rest) = text.split_once("://")?;
    let scheme = scheme.split('+').next()?.to_lowercase();
    if !["postgres", "postgresql", "jdbc:postgresql"].contains(&scheme.as_str()) {
        return None;
    }
    // A password may hold a raw `?`, and the query a raw `@`.
    let starts_query = |&(place, _): &(usize, _)| rest[place + 1..].split('&').any(|pair| assignment(pair).is_some());
    let query_start = rest.match_indices('?').rfind(starts_query).map_or(rest.len(), |(place, _)| place);
    let (rest, query) = rest.split_at(query_start);
    let (credentials, address) = rest.trim_end_matches('?').rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, dbname) = address.split_once('/').unwrap_or((address, ""));
    if user.contains(['/', '?']) || dbname.trim_end_matches('?').contains('?') {
        return None;
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let decoded = |text: &str| Some(percent_encoding::percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let mut settings = Settings::new();
    let dbname = dbname.trim_end_matches('?');
    let host = &hosts.join(",");
    let port = &ports.join(",");
    for (keyword, value) in [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", dbname)]
    {
        settings.insert(keyword, decoded(value)?);
    }
    for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
        let (keyword, value) = assignment(pair)?;
        settings.insert(keyword, decoded(value)?);
    }
    if settings.get("ssl").is_some_and(|value| value == "true") {
        settings.remove("ssl");
        settings.entry("sslmode").or_insert(if scheme.starts_with("jdbc") { "verify-full" } else { "require" }.into());
    }
    Some(settings)
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, rest)) => (ipv6, rest.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

#[cfg(all(test, feature = "postgres"))]
mod tests {
    use super::*;
    use crate::PostgresUrl;

    #[test]
    fn every_spelling_gives_the_same_settings() {
        let expected =
            [("dbname", "shop"), ("host", "::1"), ("password", "a' /?@b"), ("port", "6432"), ("user", "u@x")];
        for text in [
            "postgres://u%40x:a%27%20%2F%3F%40b@[::1]:6432/shop",
            "PostgreSQL+psycopg2://u@x:a' /?@b@[::1]:6432/shop\n",
            "jdbc:postgresql://[::1]:6432/shop?user=u@x&password=a'%20/?@b",
            "postgresql:///shop?host=::1&port=6432&user=u@x&password=a'%20/%3F@b",
            r"host=::1 port = 6432  user=u@x password='a\' /?@b' dbname=shop",
            r"password=a'\ /?@b dbname='shop' host=::1 port=6432 user=u@x",
        ] {
            assert!(is_connection_string(text), "{text}");
            assert_eq!(parse(text).unwrap(), expected.map(|(keyword, value)| (keyword, value.into())).into(), "{text}");
        }
    }

    #[test]
    fn no_spelling_becomes_a_path_or_shows_its_password() {
        for text in [
            "postgres://u:S3CR@S3CR/S3CR@db/shop",
            "postgres://u:S3CR/shop",
            "postgres://u/S3CR@db/shop",
            "postgres://db:5432/shop?colour=a@b&password=S3CR@S3CR",
            "postgres://db/shop?password=S3CR&S3CR=S3CR",
            "postgres://db/shop&password=S3CR",
            "postgres://db/shop?sslmode=require?password=S3CR",
            "postgres:/u:S3CR@db/shop",
            "postgres//u:S3CR@db/shop",
            "postgress://u:S3CR@db/shop",
            "\"postgres://u:S3CR@db/shop\"",
            "DATABASE_URL=postgres://u:S3CR@db/shop",
            "pgsql://u:S3CR@db/shop",
            "u:S3CR@db/shop",
            "host=u:S3CR@db",
            "dbname=postgres://u:S3CR@db/shop",
            "host=db password=S3CR S3CR=S3CR",
            "host=db password='S3CR",
            "host=db,password=S3CR",
            "host=db user= password=S3CR",
            "hots=db password = S3CR",
            "Server=db;User Id=u;Pwd=S3CR",
        ] {
            let shown =
                PostgresUrl::parse(text).map_or_else(|error| error.to_string(), |url| url.expect(text).to_string());
            assert!(!shown.contains("S3CR"), "{text} gives {shown}");
        }
    }

    #[test]
    fn paths_are_left_alone() {
        for path in [
            "day=2026-03-04/events.csv",
            "user=7/host=web 1/events.csv",
            "has_password=true/events.csv",
            "postgres/events@10:30.csv",
            "exports/10:30@shop.csv",
            "s3://postgres/port=1/a:b@c.csv",
        ] {
            assert!(!is_connection_string(path), "{path}");
        }
    }
}
