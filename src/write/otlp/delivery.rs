//! Divides spans into requests that the receiver takes, and counts what arrived.

use prost::Message;

use super::receiver::{Answer, Receiver};
use super::schema::{Request, Resource, ResourceSpans, Scope, ScopeSpans, Span};
use crate::units::counted;
use crate::{Error, Result};

/// Well below the limits that receivers have by default.
const MOST_BYTES: usize = 4 << 20;

/// A receiver that finds this many single spans in a row too large will take none.
const MOST_REFUSALS: u32 = 8;

pub struct Delivery<'a> {
    /// `None` in a dry run.
    receiver: Option<Receiver<'a>>,
    tell: &'a dyn Fn(&str),
    most_bytes: usize,
    refusals_in_a_row: u32,
    last_warning: String,
    pub requests: u64,
    pub arrived: u64,
    pub rejected: u64,
    /// Why the first span was rejected.
    pub reason: Option<String>,
}

impl<'a> Delivery<'a> {
    pub fn new(receiver: Option<Receiver<'a>>, tell: &'a dyn Fn(&str)) -> Self {
        let (refusals_in_a_row, last_warning, requests, arrived, rejected, reason) = Default::default();
        let most_bytes = MOST_BYTES;
        Delivery {
            receiver,
            tell,
            most_bytes,
            refusals_in_a_row,
            last_warning,
            requests,
            arrived,
            rejected,
            reason,
        }
    }

    /// Sends spans in one request, or if that is too large, in halves.
    pub fn send(&mut self, resource: &Resource, spans: Vec<Span>) -> Result<()> {
        let count = spans.len();
        let scope = Scope { name: "spanwise".into(), version: env!("CARGO_PKG_VERSION").into() };
        let scope_spans = vec![ScopeSpans { scope, spans }];
        let mut request =
            Request { resource_spans: vec![ResourceSpans { resource: resource.clone(), scope_spans }] };
        let bytes = request.encoded_len();
        let answer = match &self.receiver {
            _ if count == 0 => return Ok(()),
            _ if count > 1 && bytes > self.most_bytes => Answer::TooLarge,
            Some(receiver) => receiver.send(&request, self.tell)?,
            None => Answer::Taken(Default::default()),
        };
        match answer {
            Answer::Taken(partial) => {
                let rejected = partial.rejected_spans.clamp(0, count as i64) as u64;
                self.refusals_in_a_row = 0;
                self.requests += 1;
                self.arrived += count as u64 - rejected;
                if rejected > 0 {
                    self.reject(rejected, partial.error_message);
                } else if !partial.error_message.is_empty() && partial.error_message != self.last_warning {
                    (self.tell)(&format!("the receiver warns: {}", partial.error_message));
                    self.last_warning = partial.error_message;
                }
            }
            Answer::TooLarge if count > 1 => {
                // Later requests start smaller, and save being refused.
                if bytes <= self.most_bytes {
                    self.most_bytes = bytes * 3 / 4;
                }
                let mut first = std::mem::take(&mut request.resource_spans[0].scope_spans[0].spans);
                let second = first.split_off(count / 2);
                self.send(resource, first)?;
                self.send(resource, second)?;
            }
            Answer::TooLarge => {
                self.reject(1, "413 Payload Too Large, for a single span".into());
                self.refusals_in_a_row += 1;
                if self.refusals_in_a_row == MOST_REFUSALS {
                    let spans = counted(MOST_REFUSALS.into(), "single span");
                    return Err(Error::new(format!(
                        "the receiver answered 413 Payload Too Large to {spans} in a row"
                    ))
                    .help("raise its limit on the size of a request"));
                }
            }
        }
        Ok(())
    }

    fn reject(&mut self, count: u64, reason: String) {
        self.rejected += count;
        self.reason = self.reason.take().or(Some(reason).filter(|reason| !reason.is_empty()));
    }
}
