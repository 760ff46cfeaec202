//! What a failed request means. Providers disagree on statuses, so their codes and messages count too.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::with_causes;
use crate::http::header;

const LONGEST_WAIT: Duration = Duration::from_secs(86_400);
/// An empty account, at OpenAI and at DashScope.
const UNPAID: [&str; 4] =
    ["billing_not_active", "credit_balance_exhausted", "Arrearage", "AllocationQuota.FreeTierOnly"];
const BAD_KEY: [&str; 2] = ["invalid_api_key", "InvalidApiKey"];
/// llama.cpp answers 500 to a text that is too long.
const TOO_LONG: [&str; 2] = ["physical batch size", "too large to process"];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(super) enum RetryError {
    /// With the wait that the server asked for.
    Throttled(String, Option<Duration>),
    Unreachable(String),
    Broken(String),
    /// No readable reply came, but the request may have been billed.
    NoReply(String),
    /// The model's words are not what was asked for.
    OffSchema(String),
    Refused(String),
    Denied(String),
    Fatal(String),
}

impl RetryError {
    pub fn of_transport(error: reqwest::Error) -> Self {
        match () {
            _ if error.is_connect() => {
                Self::Unreachable(format!("cannot connect: {}", with_causes(&error.without_url())))
            }
            _ if error.is_timeout() => Self::NoReply("the request timed out; see timeout_seconds".into()),
            _ => Self::NoReply(with_causes(&error.without_url())),
        }
    }

    pub fn of_reply(status: u16, headers: &HeaderMap, body: &[u8], is_dashscope: bool) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let error = if json["error"].is_object() { &json["error"] } else { &json };
        let codes: Vec<&str> = ["code", "type"].iter().filter_map(|name| error[name].as_str()).collect();
        let message = ["message", "error", "detail"].iter().find_map(|name| error[name].as_str());
        let message = message.map_or(String::from_utf8_lossy(body), Into::into);
        let reason =
            format!("HTTP {status}{}: {message}", codes.first().map(|code| format!(" {code}")).unwrap_or_default());

        let has = |wanted: &[&str]| codes.iter().any(|code| wanted.contains(code));
        // At DashScope this code is only a limit on tokens a minute.
        let is_out_of_quota = has(&["insufficient_quota"]) && !is_dashscope;
        let is_unpaid = is_out_of_quota || has(&UNPAID) || codes.iter().any(|it| it.ends_with("spend_limit_exceeded"));
        let should_retry = headers.get("x-should-retry").map(|value| value == "true");
        match (status, retry_after(headers)) {
            _ if is_unpaid || status == 402 => Self::Fatal(format!("the account cannot pay: {reason}")),
            _ if status == 401 || has(&BAD_KEY) => Self::Denied(reason),
            _ if has(&["DataInspectionFailed", "data_inspection_failed"]) => Self::Refused(reason),
            (403, _) => Self::Denied(reason),
            (300..400 | 404 | 405 | 501, _) => Self::Fatal(format!("check the endpoint and the model: {reason}")),
            (429, _) if should_retry == Some(false) => Self::Fatal(reason),
            _ if should_retry == Some(false) || TOO_LONG.iter().any(|words| message.contains(words)) => {
                Self::Refused(reason)
            }
            (429, _) if message.starts_with("Request too large") => Self::Refused(reason),
            (429, wait) | (500.., wait @ Some(_)) => Self::Throttled(reason, wait),
            (408 | 409 | 424 | 500.., _) => Self::Broken(reason),
            _ if should_retry == Some(true) => Self::Broken(reason),
            _ => Self::Refused(reason),
        }
    }
}

/// A wait of zero is ignored, so that the retry backs off.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| header(headers, name);
    let number = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    let wait = number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(date);
    wait.filter(|wait| !wait.is_zero()).map(|wait| wait.min(LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn each_providers_errors_get_their_meaning() {
        let quota = r#"{"error": {"message": "m", "type": "insufficient_quota", "code": null}}"#;
        for (status, body, is_dashscope, expected) in [
            (429, quota, false, "Fatal"),
            (429, quota, true, "Throttled"),
            (429, r#"{"error": {"message": "m", "code": "project_spend_limit_exceeded"}}"#, false, "Fatal"),
            (400, r#"{"code": "Arrearage", "message": "m"}"#, true, "Fatal"),
            (400, r#"{"code": "DataInspectionFailed", "message": "m"}"#, true, "Refused"),
            (403, r#"{"detail": "m"}"#, false, "Denied"),
            (422, r#"{"message": "m", "code": 422, "type": "validation"}"#, false, "Refused"),
            (424, r#"{"error": "m", "error_type": "backend"}"#, false, "Broken"),
            (500, r#"{"error": {"code": 500, "message": "increase the physical batch size: m"}}"#, false, "Refused"),
            (502, "m", false, "Broken"),
        ] {
            let error = RetryError::of_reply(status, &HeaderMap::new(), body.as_bytes(), is_dashscope);
            assert!(format!("{error:?}").starts_with(expected) && error.to_string().ends_with(": m"), "{error:?}");
        }
        let forbidden = RetryError::of_reply(500, &headers(&[("x-should-retry", "false")]), b"", false);
        assert!(matches!(forbidden, RetryError::Refused(_)));
    }

    #[test]
    fn waits_come_as_milliseconds_seconds_or_dates() {
        let wait = |pairs: &[(&'static str, &str)]| retry_after(&headers(pairs)).map(|wait| wait.as_secs_f64());
        assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(0.25));
        assert_eq!(wait(&[("retry-after", "1.5")]), Some(1.5));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(100));
        assert!((60.0..=100.0).contains(&wait(&[("retry-after", &date)]).unwrap()));
        assert_eq!(["0", "-1", "NaN", "soon"].map(|value| wait(&[("retry-after", value)])), [None; 4]);
    }
}
