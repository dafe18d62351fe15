//! One request to a receiver: sending it, retrying, and reading the reply.

use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, SystemTime};

use prost::Message;
use serde::de::IgnoredAny;
use ureq::Agent;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{self, HeaderValue, StatusCode};

use super::schema::{PartialSuccess, Reply, Request, Status};
use super::{Settings, proxy, tls};
use crate::json::Fields;
use crate::memory::check_mapped_inputs;
use crate::{Error, Result};

const MOST_RETRIES: u32 = 5;
/// Doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_REPLY: u64 = 4 << 20;
const MOST_QUOTED_LETTERS: usize = 400;

pub enum Answer {
    /// All spans but those that it names.
    Taken(PartialSuccess),
    TooLarge,
}

struct FailedAttempt {
    error: Error,
    may_pass: bool,
    retry_after: Option<Duration>,
}

/// That of a reply. One that names none has that of the request, as OTLP demands.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Protobuf,
    Json,
    Page,
    Other,
}

impl Encoding {
    fn of(content_type: &[u8]) -> Encoding {
        let media_type = content_type.split(|&byte| byte == b';').next().unwrap_or_default();
        match &*media_type.trim_ascii().to_ascii_lowercase() {
            b"application/x-protobuf" | b"application/protobuf" => Encoding::Protobuf,
            b"application/json" => Encoding::Json,
            b"text/html" | b"application/xhtml+xml" => Encoding::Page,
            _ => Encoding::Other,
        }
    }
}

pub struct Receiver<'a> {
    settings: &'a Settings,
    agent: Agent,
}

impl<'a> Receiver<'a> {
    /// Connects to nothing yet.
    pub fn new(settings: &'a Settings, tell: &dyn Fn(&str)) -> Result<Self> {
        let proxy = proxy::for_endpoint(&settings.url, tell);
        let config = Agent::config_builder()
            .tls_config(tls::from_environment(settings.url.scheme_str() == Some("https") || proxy.is_some())?)
            .proxy(proxy)
            .http_status_as_error(false)
            // A redirect would hand the headers to another host.
            .max_redirects(0)
            .timeout_global(settings.timeout)
            .user_agent(concat!("spanwise/", env!("CARGO_PKG_VERSION")));
        Ok(Receiver { settings, agent: config.build().new_agent() })
    }

    /// `tell` hears of each retry.
    pub fn send(&self, request: &Request, tell: &dyn Fn(&str)) -> Result<Answer> {
        let mut body = if self.settings.is_json {
            serde_json::to_vec(request).map_err(Error::new)?
        } else {
            request.encode_to_vec()
        };
        if self.settings.is_gzipped {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&body)?;
            body = encoder.finish()?;
        }
        check_mapped_inputs()?;
        let mut retries = 0;
        loop {
            let FailedAttempt { error, may_pass, retry_after } = match self.attempt(&body) {
                Ok(answer) => return Ok(answer),
                Err(setback) => setback,
            };
            // Between a half and the whole, so that many senders do not come back together.
            let jitter = 0.5 + RandomState::new().hash_one(retries) as f64 / u64::MAX as f64 / 2.0;
            let pause = retry_after.unwrap_or((FIRST_PAUSE * (1 << retries)).mul_f64(jitter));
            if !may_pass || retries == MOST_RETRIES {
                return Err(error);
            }
            if pause > LONGEST_PAUSE {
                return Err(error.help(format!("the receiver asks to try again in {} s", pause.as_secs())));
            }
            tell(&format!("{error}; trying again in {:.1} s", pause.as_secs_f64()));
            std::thread::sleep(pause);
            retries += 1;
        }
    }

    fn attempt(&self, body: &[u8]) -> Result<Answer, FailedAttempt> {
        let mut request = http::Request::new(body);
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.settings.url.clone();
        let headers = request.headers_mut();
        headers.clone_from(&self.settings.headers);
        let media_type = if self.settings.is_json { "application/json" } else { "application/x-protobuf" };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        headers.insert(CONTENT_LENGTH, body.len().into());
        if self.settings.is_gzipped {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let (head, body) = self.agent.run(request).map_err(|error| self.no_reply(error))?.into_parts();
        let mut reply = Vec::new();
        let read = body.into_reader().take(LONGEST_REPLY).read_to_end(&mut reply);
        let encoding =
            Encoding::of(head.headers.get(CONTENT_TYPE).map_or(media_type.as_bytes(), HeaderValue::as_bytes));
        match head.status {
            StatusCode::PAYLOAD_TOO_LARGE => Ok(Answer::TooLarge),
            // The user interfaces of receivers answer any path with their page.
            status if status.is_success() && (encoding != Encoding::Page || reply.is_empty()) => {
                read.map_err(|error| self.no_reply(error.into()))?;
                self.partial_success(encoding, &reply).map(Answer::Taken)
            }
            status => Err(FailedAttempt {
                error: self.refusal(status, encoding, &reply),
                may_pass: matches!(status.as_u16(), 429 | 502..=504),
                retry_after: head.headers.get(RETRY_AFTER).and_then(pause_asked_for),
            }),
        }
    }

    fn partial_success(&self, encoding: Encoding, reply: &[u8]) -> Result<PartialSuccess, FailedAttempt> {
        let partial = match encoding {
            Encoding::Protobuf => Reply::decode(reply).map_err(unreadable)?.partial_success,
            Encoding::Json if !reply.is_empty() => {
                serde_json::from_slice::<IgnoredAny>(reply).map_err(unreadable)?;
                let fields = Fields::of(reply).object("partialSuccess");
                let rejected_spans = fields.number("rejectedSpans").unwrap_or(0);
                PartialSuccess { rejected_spans, error_message: fields.text("errorMessage").into() }
            }
            _ => PartialSuccess::default(),
        };
        Ok(PartialSuccess { error_message: self.quoted(&partial.error_message), ..partial })
    }

    fn refusal(&self, status: StatusCode, encoding: Encoding, reply: &[u8]) -> Error {
        let message = match encoding {
            Encoding::Protobuf => Status::decode(reply).unwrap_or_default().message,
            Encoding::Json => Fields::of(reply).text("message").into(),
            Encoding::Page => "a web page".into(),
            Encoding::Other => String::new(),
        };
        // A server in front of the receiver does not word its refusals as OTLP does.
        let words =
            self.quoted(&if message.is_empty() { String::from_utf8_lossy(reply) } else { message.into() });
        let words = if words.is_empty() { words } else { format!(": {words}") };
        let error = Error::new(format!("the receiver answered {status}{words}"));
        match status.as_u16() {
            401 | 403 => error.help("pass credentials in OTEL_EXPORTER_OTLP_HEADERS"),
            200..=399 | 404 | 405 => error.help("check that --endpoint is the address for OTLP over HTTP"),
            415 => error.help("try another OTEL_EXPORTER_OTLP_PROTOCOL or OTEL_EXPORTER_OTLP_COMPRESSION"),
            _ => error,
        }
    }

    fn no_reply(&self, error: ureq::Error) -> FailedAttempt {
        let check_address =
            "check that --endpoint is a receiver of OTLP over HTTP, not gRPC, and that it runs";
        let (may_pass, help) = match &error {
            ureq::Error::Timeout(_) => (false, "OTEL_EXPORTER_OTLP_TIMEOUT allows more milliseconds"),
            // This is how rustls reports a failed handshake.
            ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => (
                false,
                "check that the receiver speaks TLS; OTEL_EXPORTER_OTLP_CERTIFICATE names an authority to trust",
            ),
            ureq::Error::Io(_) | ureq::Error::ConnectionFailed | ureq::Error::HostNotFound => {
                (true, check_address)
            }
            _ => (false, check_address),
        };
        let cause = Error::from(error.into_io()).to_string();
        FailedAttempt {
            error: Error::new(format!("no reply: {cause}")).help(help),
            may_pass,
            retry_after: None,
        }
    }

    fn quoted(&self, words: &str) -> String {
        self.settings.without_secrets(words).trim().chars().take(MOST_QUOTED_LETTERS).collect()
    }
}

/// It may have said that spans were rejected.
fn unreadable(_: impl std::error::Error) -> FailedAttempt {
    let error = Error::new("the receiver's reply is not what its Content-Type says")
        .help("check that --endpoint is the address for OTLP over HTTP");
    FailedAttempt { error, may_pass: false, retry_after: None }
}

/// Seconds or a date.
fn pause_asked_for(retry_after: &HeaderValue) -> Option<Duration> {
    let text = retry_after.to_str().ok()?.trim();
    let until =
        || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
