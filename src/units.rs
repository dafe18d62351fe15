//! Numbers as people like to read them.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a run's times count. In the code they are all called nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Nanoseconds,
    Cycles,
}

impl Unit {
    /// A JSON key or CSV column that was named for nanoseconds.
    pub fn key(self, key: &str) -> String {
        match (self, key.strip_suffix("_ns")) {
            (Unit::Cycles, Some(stem)) => format!("{stem}_cycles"),
            _ => key.into(),
        }
    }

    pub fn time(self, time: impl Into<i128>) -> String {
        let time: i128 = time.into();
        match self {
            Unit::Nanoseconds => duration(time),
            Unit::Cycles => {
                format!(
                    "{}{} cyc",
                    if time < 0 { "-" } else { "" },
                    grouped(&time.unsigned_abs().to_string())
                )
            }
        }
    }

    /// A difference always shows its direction.
    pub fn change(self, time: impl Into<i128>) -> String {
        let time: i128 = time.into();
        format!("{}{}", if time > 0 { "+" } else { "" }, self.time(time))
    }
}

/// Four significant digits, in the largest unit that fits.
pub fn duration(nanos: impl Into<i128>) -> String {
    let nanos: i128 = nanos.into();
    let (unit, size) = match nanos.unsigned_abs() {
        0..1_000 => return format!("{nanos} ns"),
        1_000..999_950 => ("us", 1e3),
        999_950..999_950_000 => ("ms", 1e6),
        _ => ("s", 1e9),
    };
    let value = nanos as f64 / size;
    let decimals = [9.9995, 99.995, 999.95].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$} {unit}")
}

/// A relative change, such as `+5.0%` for 0.05.
pub fn signed_percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent >= 1e6 => format!("{percent:+.0e}%"),
        percent if percent >= 1000.0 => format!("{percent:+.0}%"),
        percent => format!("{percent:+.1}%"),
    }
}

pub fn count(number: u64) -> String {
    grouped(&number.to_string())
}

fn grouped(digits: &str) -> String {
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 span`, `2 spans`.
pub fn counted(number: u64, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { plural })
}

/// Empty if there is no whole to speak of.
pub fn percent(part: i128, whole: i128) -> String {
    if whole == 0 { String::new() } else { format!("{:.1}%", 100.0 * part as f64 / whole as f64) }
}

pub fn bytes(number: u64) -> String {
    let power = (number.max(1).ilog2() / 10).min(4) as usize;
    let value = number as f64 / 1024f64.powi(power as i32);
    format!("{value:.*} {}", usize::from(power > 0), ["B", "KiB", "MiB", "GiB", "TiB"][power])
}

/// Three significant digits and a prefix that counts in thousands, such as `611 T`.
pub fn metric(value: f64) -> String {
    let prefixes = ["", " k", " M", " G", " T", " P", " E"];
    let power =
        (1..prefixes.len()).take_while(|&power| value.abs() >= 0.9995 * 1000f64.powi(power as i32)).count();
    let value = value / 1000f64.powi(power as i32);
    let decimals = [9.995, 99.95].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}{}", prefixes[power])
}

/// A Unix time as a date in UTC.
pub fn date(unix_nanos: i64) -> String {
    let seconds = unix_nanos.div_euclid(1_000_000_000);
    let mut day = seconds.div_euclid(86_400);
    let second = seconds.rem_euclid(86_400);
    let leap_day = |year: i64| i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let mut year = 1970;
    while !(0..365 + leap_day(year)).contains(&day) {
        (year, day) = if day < 0 {
            (year - 1, day + 365 + leap_day(year - 1))
        } else {
            (year + 1, day - 365 - leap_day(year))
        };
    }
    let lengths = [31, 28 + leap_day(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let mut month = 0;
    while day >= lengths[month] {
        day -= lengths[month];
        month += 1;
    }
    format!(
        "{year}-{:02}-{:02} {:02}:{:02}:{:02} UTC",
        month + 1,
        day + 1,
        second / 3600,
        second / 60 % 60,
        second % 60
    )
}

/// The bytes that an environment variable gives, as in `500M`.
pub fn size_in_variable(name: &str) -> Result<Option<u64>> {
    let Some(text) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let size = text.to_str().and_then(parse_size).ok_or_else(|| {
        Error::usage(format!("{name} is `{}`, which is no size", text.display()))
            .help("write it like 500M or 20G")
    })?;
    Ok(Some(size))
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) =
        text.split_at(text.find(|character: char| character.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|&known| known == unit.trim_end_matches(['I', 'B']))?;
    let size = number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32);
    (size >= 0.0).then_some(size as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well_at_the_edges_of_units() {
        let durations = [0, 999, 1_000, 99_996, 999_960, -12_345_678, 4_000_000_000_000i64].map(duration);
        assert_eq!(durations, ["0 ns", "999 ns", "1.000 us", "100.0 us", "1.000 ms", "-12.35 ms", "4000 s"]);
        assert_eq!([count(1_234_567), bytes(1023), bytes(3 << 19)], ["1,234,567", "1023 B", "1.5 MiB"]);
    }

    #[test]
    fn dates_agree_with_the_calendar() {
        // From `date -u -d @1709251199` and `date -u -d @-1`.
        assert_eq!(date(1_709_251_199_000_000_000), "2024-02-29 23:59:59 UTC");
        assert_eq!(date(-1), "1969-12-31 23:59:59 UTC");
    }
}
