//! OpenTelemetry's environment variables. No error quotes one that may hold a secret.

use std::cmp::Reverse;
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use regex::Regex;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::attributes::text;
use super::schema::KeyValue;
use crate::{Error, Result};

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const TRACES_PATH: &str = "/v1/traces";

pub struct Settings {
    /// Without user and password.
    pub(super) url: Uri,
    pub(super) headers: HeaderMap,
    pub(super) is_json: bool,
    pub(super) is_gzipped: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) batch_size: usize,
    pub(super) resource: Vec<KeyValue>,
    /// What must be taken out of the receiver's words before they are shown, longest first.
    secrets: Vec<Regex>,
}

/// One that is set and not empty.
pub(super) struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    pub fn get(name: &str) -> Option<Variable> {
        let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then(|| Variable { name: name.into(), value })
    }

    /// The one for traces wins over the one for all signals.
    pub fn of_exporter(suffix: &str) -> Option<Variable> {
        ["TRACES_", ""]
            .iter()
            .find_map(|signal| Variable::get(&format!("OTEL_EXPORTER_OTLP_{signal}{suffix}")))
    }

    fn wrong(&self, expected: &str) -> Error {
        Error::usage(format!("{} is `{}`; expected {expected}", self.name, self.value))
    }

    fn is_second_of(&self, choices: [&str; 2]) -> Result<bool> {
        let position = choices.iter().position(|choice| choice.eq_ignore_ascii_case(&self.value));
        position.map(|position| position == 1).ok_or_else(|| self.wrong(&choices.join(" or ")))
    }

    fn number(&self, least: u32, expected: &str) -> Result<u32> {
        self.value.parse().ok().filter(|&number| number >= least).ok_or_else(|| self.wrong(expected))
    }

    /// `key=value,key=value`, percent-encoded. `check` may refuse a pair.
    fn pairs<T>(&self, check: impl Fn(&str, &str) -> Option<T>) -> Result<Vec<T>> {
        let entries = self.value.split(',').zip(1..).filter(|(entry, _)| !entry.trim().is_empty());
        let pair = |(entry, number): (&str, u32)| {
            let pair = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            pair.and_then(|(key, value)| check(&decoded(key.trim()), &decoded(value.trim()))).ok_or_else(
                || {
                    Error::usage(format!("{}: entry {number} is not a valid KEY=VALUE", self.name))
                        .help("separate entries with commas, and write a comma inside a value as %2C")
                },
            )
        };
        entries.map(pair).collect()
    }
}

impl Settings {
    /// `endpoint` wins over the environment.
    pub fn from_environment(endpoint: Option<String>) -> Result<Settings> {
        let endpoint = endpoint.map(|value| Variable { name: "--endpoint".into(), value });
        let (url, credentials) = parse_endpoint(endpoint.or_else(|| Variable::of_exporter("ENDPOINT")))?;
        let header = |key: &str, value: &str| {
            Some((key.parse::<HeaderName>().ok()?, value.parse::<HeaderValue>().ok()?))
        };
        let headers = Variable::of_exporter("HEADERS").map_or(Ok(Vec::new()), |list| list.pairs(header))?;
        let mut headers = HeaderMap::from_iter(headers);
        if !credentials.is_empty() && !headers.contains_key(AUTHORIZATION) {
            let basic = format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(&credentials));
            headers.insert(AUTHORIZATION, basic.parse().expect("base64 is fit for a header"));
        }
        let protocol = Variable::of_exporter("PROTOCOL").map(|protocol| {
            protocol.is_second_of(["http/protobuf", "http/json"]).map_err(|error| {
                error.help(
                    "spanwise does not speak gRPC; receivers take OTLP over HTTP on port 4318 as a rule",
                )
            })
        });
        let compression = Variable::of_exporter("COMPRESSION").map(|way| way.is_second_of(["none", "gzip"]));
        let timeout =
            Variable::of_exporter("TIMEOUT").map_or(Ok(10_000), |time| time.number(0, "milliseconds"))?;
        let batch_size = Variable::get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE")
            .map_or(Ok(512), |size| size.number(1, "a number of spans, 1 or more"))?;
        Ok(Settings {
            secrets: secrets(&headers, &credentials, url.query().unwrap_or_default()),
            url,
            headers,
            is_json: protocol.unwrap_or(Ok(false))?,
            is_gzipped: compression.unwrap_or(Ok(false))?,
            timeout: (timeout > 0).then(|| Duration::from_millis(timeout.into())),
            batch_size: batch_size as usize,
            resource: resource()?,
        })
    }

    /// Without its query, which may hold a token.
    pub fn shown_url(&self) -> String {
        self.url.to_string().split('?').next().unwrap_or_default().into()
    }

    /// A receiver may repeat what it was sent.
    pub(super) fn without_secrets(&self, words: &str) -> String {
        self.secrets.iter().fold(words.into(), |words, secret| secret.replace_all(&words, "***").into_owned())
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// The URL for traces, and `user:password` or nothing.
fn parse_endpoint(endpoint: Option<Variable>) -> Result<(Uri, String)> {
    let Variable { name, value } =
        endpoint.unwrap_or(Variable { name: String::new(), value: DEFAULT_ENDPOINT.into() });
    let parsed = || {
        let given: Uri = value.parse().ok()?;
        let scheme = given.scheme_str()?;
        let authority = given.authority()?.as_str();
        let (user, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let base = given.path().trim_end_matches('/');
        let path = match name.as_str() {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" => given.path().into(),
            "--endpoint" if base.ends_with(TRACES_PATH) => base.into(),
            _ => format!("{base}{TRACES_PATH}"),
        };
        let query = given.query().map_or(String::new(), |query| format!("?{query}"));
        let url: Uri = format!("{scheme}://{place}{path}{query}").parse().ok()?;
        // After a password with a bare `/`, `?` or `#`, a part of it would pass for the host.
        let is_plain = value.matches('@').count() == authority.matches('@').count();
        let host = url.host().filter(|host| !host.is_empty())?;
        let is_valid =
            is_plain && matches!(scheme, "http" | "https") && (host == place || url.port().is_some());
        let credentials = decoded(user) + if user.is_empty() || user.contains(':') { "" } else { ":" };
        is_valid.then_some((url, credentials))
    };
    parsed().ok_or_else(|| {
        Error::usage(format!("{name} is not an http:// or https:// URL"))
            .help(format!("write it like {DEFAULT_ENDPOINT}, and percent-encode any user and password"))
    })
}

/// Whole values and their words.
fn secrets(headers: &HeaderMap, credentials: &str, query: &str) -> Vec<Regex> {
    let mut values =
        Vec::from_iter(headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()));
    values.extend(credentials.splitn(2, ':').map(String::from));
    let parameters = query.split('&').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    values.extend(parameters.flat_map(|value| [value.into(), decoded(value)]));
    let pieces = values.iter().flat_map(|value| value.split_whitespace().chain([value.as_str()]));
    let mut secrets = Vec::from_iter(pieces.filter(|piece| !piece.is_empty()));
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets.into_iter().map(however_quoted).collect()
}

/// Matches a secret whose signs may be escaped as in JSON, a URL or HTML.
fn however_quoted(secret: &str) -> Regex {
    let letter = |letter: &char| match letter.is_ascii_alphanumeric() {
        true => letter.to_string(),
        false => format!(
            r"(?:\\?{}|\\u[[:xdigit:]]{{4}}|\\[nrt]|(?:%[[:xdigit:]]{{2}})+|&#?[[:alnum:]]+;)",
            regex::escape(&letter.to_string())
        ),
    };
    let letters = Vec::from_iter(secret.chars());
    // A value such as `0` is no secret inside `500`.
    let edge = if letters.len() < 4 && letters.iter().all(char::is_ascii_alphanumeric) { r"\b" } else { "" };
    // If the pattern is too large, nothing is shown.
    let everything = || Regex::new("(?s).+").expect("this pattern is valid");
    Regex::new(&format!("{edge}{}{edge}", String::from_iter(letters.iter().map(letter))))
        .unwrap_or_else(|_| everything())
}

/// Of equal keys the first is meant.
fn resource() -> Result<Vec<KeyValue>> {
    let listed = Variable::get("OTEL_RESOURCE_ATTRIBUTES")
        .map_or(Ok(Vec::new()), |list| list.pairs(|key, value| Some(text(key, value))))?;
    let named = Variable::get("OTEL_SERVICE_NAME").and_then(|name| text("service.name", &name.value));
    let all = [named].into_iter().chain(listed.into_iter().rev()).chain([text("service.name", "spanwise")]);
    Ok(all.flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::however_quoted;

    #[test]
    fn a_secret_is_found_however_a_receiver_escapes_it() {
        let secret = however_quoted("s/c+r&t=");
        for echo in ["s/c+r&t=", r"s\/c+r\u0026t=", "s%2Fc%2Br%26t%3D", "s/c+r&amp;t&#61;"] {
            assert_eq!(secret.replace_all(echo, "***"), "***");
        }
        assert_eq!(however_quoted("0").replace_all("10 of 500, id 0", "***"), "10 of 500, id ***");
    }
}
