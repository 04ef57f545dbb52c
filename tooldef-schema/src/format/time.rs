//! Dates and times, in the spellings of RFC 3339 and the looser ones that chrono or jiff take.

use std::fmt;

use super::Reading;

const MINUTES_PER_DAY: i32 = 24 * 60;

/// Reads the whole of `text` with one of the scanner's methods.
pub(super) fn read<'a, T: fmt::Display>(
    text: &'a str,
    part: fn(&mut Scanner<'a>) -> Option<T>,
) -> Option<Reading> {
    let mut scanner = Scanner {
        rest: text,
        is_standard: true,
    };
    let canonical = part(&mut scanner)?.to_string();
    scanner.rest.is_empty().then_some(Reading {
        canonical,
        is_standard: scanner.is_standard,
    })
}

/// Whether `text` begins like `15-03-24`, which could be a day in 2015 or in 2024.
pub(crate) fn has_short_year(text: &str) -> bool {
    let short_fields = text.splitn(3, '-').filter(|field| {
        let digits = field.trim_start().bytes().take_while(u8::is_ascii_digit);
        (1..=3).contains(&digits.count())
    });
    short_fields.count() == 3
}

pub(super) struct Scanner<'a> {
    rest: &'a str,
    is_standard: bool,
}

impl<'a> Scanner<'a> {
    pub fn date(&mut self) -> Option<Date> {
        let year = self.digits(4);
        if year.len() != 4 {
            return None;
        }
        let year = year.parse().ok()?;
        self.skip(&['-'])?;
        let month = self.field(12)?;
        self.skip(&['-'])?;
        let day = self.field(days_in(year, month))?;
        (month > 0 && day > 0).then_some(Date { year, month, day })
    }

    pub fn time(&mut self) -> Option<Time<'a>> {
        let hour = self.field(23)?;
        self.skip(&[':'])?;
        let mut time = Time {
            minute_of_day: hour * 60 + self.field(59)?,
            second: 0,
            fraction: "",
        };
        if self.skip(&[':']).is_none() {
            self.is_standard = false;
            return Some(time);
        }
        // A leap second stays one, since chrono tells it from both of its neighbours.
        time.second = self.field(60)?;
        if self.skip(&['.']).is_some() {
            let fraction = self.digits(usize::MAX);
            self.is_standard &= (1..=9).contains(&fraction.len());
            time.fraction = fraction.trim_end_matches('0');
        }
        Some(time)
    }

    pub fn local_date_time(&mut self) -> Option<String> {
        let (date, time) = self.date_and_time()?;
        Some(format!("{date}T{time}"))
    }

    /// A date and time with an offset, written in UTC.
    pub fn instant(&mut self) -> Option<String> {
        let (mut date, mut time) = self.date_and_time()?;
        if self.skip(&[' ']).is_some() {
            self.is_standard = false;
        }
        let minutes = time.minute_of_day - self.offset()?;
        time.minute_of_day = minutes.rem_euclid(MINUTES_PER_DAY);
        if minutes < 0 {
            date = date.previous();
        } else if minutes >= MINUTES_PER_DAY {
            date = date.next();
        }
        // jiff's range ends a little before the year 9999 does.
        self.is_standard &= date.year < 9999;
        (0..=9999)
            .contains(&date.year)
            .then(|| format!("{date}T{time}Z"))
    }

    /// The offset and the zone stay as they are: only a table of zones could compare them.
    pub fn zoned(&mut self) -> Option<String> {
        let local = self.local_date_time()?;
        let zone = std::mem::take(&mut self.rest);
        self.is_standard = false;
        (zone.starts_with(['+', '-', 'Z', 'z', '[']) && zone.ends_with(']')).then(|| local + zone)
    }

    fn date_and_time(&mut self) -> Option<(Date, Time<'a>)> {
        let date = self.date()?;
        self.is_standard &= self.rest.starts_with('T');
        self.skip(&['T', 't', ' '])?;
        Some((date, self.time()?))
    }

    /// The offset from UTC, in minutes.
    fn offset(&mut self) -> Option<i32> {
        if self.skip(&['Z', 'z']).is_some() {
            return Some(0);
        }
        let sign = if self.rest.starts_with('-') { -1 } else { 1 };
        self.skip(&['+', '-'])?;
        self.is_standard &= self.rest.len() == "01:00".len();
        // `+130` could be an hour and a half, or thirteen hours.
        if self.rest.len() == "130".len() {
            return None;
        }
        let hours = self.field(23)?;
        if self.skip(&[':']).is_none() && self.rest.is_empty() {
            return Some(sign * hours * 60);
        }
        Some(sign * (hours * 60 + self.field(59)?))
    }

    /// A number of one or two digits.
    fn field(&mut self, max: i32) -> Option<i32> {
        let digits = self.digits(2);
        self.is_standard &= digits.len() == 2;
        digits.parse().ok().filter(|&value| value <= max)
    }

    fn digits(&mut self, max: usize) -> &'a str {
        let count = self.rest.bytes().take(max).take_while(u8::is_ascii_digit);
        let (digits, rest) = self.rest.split_at(count.count());
        self.rest = rest;
        digits
    }

    fn skip(&mut self, any_of: &[char]) -> Option<()> {
        self.rest = self.rest.strip_prefix(any_of)?;
        Some(())
    }
}

pub(super) struct Date {
    year: i32,
    month: i32,
    day: i32,
}

impl Date {
    fn next(self) -> Self {
        let (year, month, day) = match self {
            Self { year, month, day } if day < days_in(year, month) => (year, month, day + 1),
            Self { year, month, .. } if month < 12 => (year, month + 1, 1),
            Self { year, .. } => (year + 1, 1, 1),
        };
        Self { year, month, day }
    }

    fn previous(self) -> Self {
        let (year, month, day) = match self {
            Self { year, month, day } if day > 1 => (year, month, day - 1),
            Self { year, month, .. } if month > 1 => (year, month - 1, days_in(year, month - 1)),
            Self { year, .. } => (year - 1, 12, 31),
        };
        Self { year, month, day }
    }
}

fn days_in(year: i32, month: i32) -> i32 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

pub(super) struct Time<'a> {
    minute_of_day: i32,
    second: i32,
    fraction: &'a str,
}

impl fmt::Display for Time<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hour = self.minute_of_day / 60;
        let minute = self.minute_of_day % 60;
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(f, "{hour:02}:{minute:02}:{:02}", self.second)?;
        write!(f, "{point}{}", self.fraction)
    }
}
