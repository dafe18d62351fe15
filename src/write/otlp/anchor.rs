//! Where a published run goes: in whose trace, and when.

use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use regex::Regex;

use crate::json::scaled;
use crate::state::TIME_LIMIT;

/// A caller's span, as W3C Trace Context writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceParent {
    pub(super) trace: u128,
    pub(super) span: u64,
}

impl FromStr for TraceParent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = || {
            let fields: Vec<&str> = text.trim().split('-').collect();
            let is_hex = |(field, length): (&&str, usize)| {
                field.len() == length && field.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            // Later versions may add fields.
            let [version, trace, span, _, ref more @ ..] = fields[..] else { return None };
            let is_valid = fields.iter().zip([2, 32, 16, 2]).all(is_hex)
                && !version.eq_ignore_ascii_case("ff")
                && (more.is_empty() || version != "00");
            let trace = u128::from_str_radix(trace, 16).ok()?;
            let span = u64::from_str_radix(span, 16).ok()?;
            (is_valid && trace != 0 && span != 0).then_some(TraceParent { trace, span })
        };
        parsed().ok_or("expected 00-TRACEID-SPANID-FLAGS, with 32, 16 and 2 hex digits, and no id all zeros")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StartTime {
    pub(super) unix_ns: i64,
}

impl FromStr for StartTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_possible = |nanos: &i128| (0..TIME_LIMIT.into()).contains(nanos);
        let nanos = match text {
            "now" => SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|since| since.as_nanos() as i128),
            // Only one of seconds, milli-, micro- and nanoseconds gives a date in our time.
            _ => rfc_3339(text).or_else(|| {
                [9, 6, 3, 0].into_iter().filter_map(|shift| scaled(text.as_bytes(), shift)).find(is_possible)
            }),
        };
        let time = nanos.filter(is_possible).map(|nanos| StartTime { unix_ns: nanos as i64 });
        time.ok_or("expected a time with its zone, such as 2025-03-01T12:00:00Z, a Unix time, or `now`")
    }
}

fn rfc_3339(text: &str) -> Option<i128> {
    let pattern = r"(?i)^(\d{4})-(\d\d)-(\d\d)[T ]([01]\d|2[0-3]):([0-5]\d):([0-5]\d(?:[.,]\d+)?)(?:Z|([+-])([01]\d):?([0-5]\d))$";
    let fields = Regex::new(pattern).expect("the pattern is valid").captures(text)?;
    let [year, month, day, hour, minute, zone_hours, zone_minutes] = [1, 2, 3, 4, 5, 8, 9]
        .map(|group| fields.get(group).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0i128));
    let leap_days_before = |year: i128| (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    let february = 28 + leap_days_before(year + 1) - leap_days_before(year);
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let month = usize::try_from(month - 1).ok()?;
    if !(1..=*lengths.get(month)?).contains(&day) {
        return None;
    }
    let years = (year - 1970) * 365 + leap_days_before(year) - leap_days_before(1970);
    let days = years + lengths[..month].iter().sum::<i128>() + day - 1;
    let sign = if fields.get(7).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
    let minutes = (days * 24 + hour) * 60 + minute - sign * (zone_hours * 60 + zone_minutes);
    (minutes * 60_000_000_000).checked_add(scaled(fields[6].replace(',', ".").as_bytes(), 9)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn start_times_agree_with_the_calendar() {
        // From `date -d 2024-02-29T23:59:59.5Z +%s%N`.
        let same = [
            "2024-02-29T23:59:59.5Z",
            "2024-03-01 05:29:59,500+05:30",
            "2024-02-29T15:59:59.5-0800",
            "1709251199.5",
            "1709251199500",
            "1709251199500000",
            "1709251199500000000",
        ];
        assert_eq!(same.map(str::parse), [Ok(StartTime { unix_ns: 1_709_251_199_500_000_000 }); 7]);
        for wrong in ["2023-02-29T00:00:00Z", "2024-13-01T00:00:00Z", "2024-01-01T00:00:00", "-5", "soon"] {
            assert!(wrong.parse::<StartTime>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_traceparent_needs_whole_ids_that_are_not_zero() {
        let parse = |version: &str, trace: u128, rest: &str| format!("{version}-{trace:032x}-{rest}").parse();
        let valid = [parse("00", 10, "00000000000000ff-01"), parse("01", 10, "00000000000000ff-00-more")];
        assert_eq!(valid, [Ok(TraceParent { trace: 10, span: 255 }); 2]);
        let invalid = [
            parse("00", 0, "00000000000000ff-01"),
            parse("00", 10, "0000000000000000-01"),
            parse("00", 10, "ff-01"),
            parse("00", 10, "00000000000000ff"),
            parse("00", 10, "00000000000000ff-01-more"),
            parse("ff", 10, "00000000000000ff-01"),
        ];
        assert!(invalid.iter().all(Result::is_err));
    }
}
