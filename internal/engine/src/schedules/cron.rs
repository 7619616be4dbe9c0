//! The times of a schedule, by the user's own clock.

use croner::parser::{CronParser, FixedTimeRule};
use galley_contract::{count, one_line};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

/// How far back the latest time is looked for, each further than the one before. This keeps the
/// search short when a frequent schedule has been missed for months.
const LOOK_BACK_HOURS: [i64; 4] = [1, 24, 24 * 32, 24 * 366 * 50];

/// The name of each field, and the values that it takes.
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day", "1 to 31"),
    ("month", "1 to 12 or jan to dec"),
    ("weekday", "0 to 7 or sun to sat"),
];

/// A cron expression of five fields, or a name such as `@daily`.
pub(super) struct Cron {
    text: String,
    times: croner::Cron,
}

impl Cron {
    /// The error says what is wrong with `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<&str> = text.split_whitespace().collect();
        let text = fields.join(" ");
        let refuse = |why: &str| format!("`{}` is not a schedule: {why}", one_line(&text, 80));
        let is_name = text.starts_with('@');
        // Programs disagree on whether a sixth field is the second or the year.
        if !is_name && fields.len() != 5 {
            let found = count(fields.len(), "field");
            return Err(refuse(&format!("it has {found}, and needs 5")));
        }
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let parser = parser.build();
        let times = parser.parse(&text).map_err(|error| {
            if is_name {
                return refuse("the names are @hourly, @daily, @weekly, @monthly and @yearly");
            }
            refuse(&faulty_field(&parser, &fields).unwrap_or_else(|| error.to_string()))
        })?;
        if times
            .find_next_occurrence(&ZonedDateTime::now(), true)
            .is_err()
        {
            return Err(refuse("that day never comes"));
        }
        Ok(Self { text, times })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The first time after `moment`, in the time zone of `now`.
    pub fn after(&self, moment: Timestamp, now: &ZonedDateTime) -> Option<ZonedDateTime> {
        let second = Timestamp::from_second(moment.as_second()).ok()?;
        let start = second.to_zoned_datetime(now.time_zone().clone());
        self.times.find_next_occurrence(&start, false).ok()
    }

    /// The last time after `since` that has come by `now`.
    pub fn latest(&self, since: Timestamp, now: &ZonedDateTime) -> Option<ZonedDateTime> {
        LOOK_BACK_HOURS.into_iter().find_map(|hours| {
            let start = now
                .timestamp()
                .checked_sub(SignedDuration::from_hours(hours));
            let first = self.after(start.map_or(since, |start| start.max(since)), now);
            let times = std::iter::successors(first, |time| self.after(time.timestamp(), now));
            times.take_while(|time| time <= now).last()
        })
    }
}

/// Names the first field that is wrong by itself, since the parser's errors do not.
fn faulty_field(parser: &CronParser, fields: &[&str]) -> Option<String> {
    for (index, (field, (name, values))) in fields.iter().zip(FIELDS).enumerate() {
        let mut alone = ["*"; FIELDS.len()];
        alone[index] = field;
        if parser.parse(&alone.join(" ")).is_err() {
            let field = one_line(field, 40);
            return Some(format!("the {name} takes {values}, and not `{field}`"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    /// A moment where the clocks go from 2:00 to 3:00 on 29 March 2026, and back on 25 October.
    fn at(moment: &str) -> ZonedDateTime {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        moment.parse::<Timestamp>().unwrap().to_zoned_datetime(zone)
    }

    /// The times that a daemon which looks every minute for a day finds due.
    fn due_in_a_day(text: &str, start: &str) -> Vec<String> {
        let cron = Cron::parse(text).unwrap();
        let mut since = at(start).timestamp();
        let mut found = Vec::new();
        for minute in 1..24 * 60 {
            let now = &at(start) + SignedDuration::from_mins(minute);
            if let Some(due) = cron.latest(since, &now) {
                assert_eq!(due, now, "it is found on time");
                since = due.timestamp();
                found.push(due.strftime("%H:%M%:z").to_string());
            }
        }
        found
    }

    #[test]
    fn a_time_that_the_clocks_skip_or_repeat_comes_once() {
        let spring = "2026-03-29T00:00+01:00";
        let autumn = "2026-10-25T00:00+02:00";
        assert_eq!(due_in_a_day("30 2 * * *", spring), ["03:00+02:00"]);
        assert_eq!(due_in_a_day("30 2 * * *", autumn), ["02:30+02:00"]);
        let twice_a_day = due_in_a_day("30 2,14 * * *", autumn);
        assert_eq!(twice_a_day, ["02:30+02:00", "14:30+01:00"]);
        let hourly = due_in_a_day("30 * * * *", autumn);
        assert_eq!(hourly[2..4], ["02:30+02:00", "02:30+01:00"]);
    }

    #[test]
    fn of_many_missed_times_the_last_one_counts() {
        let now = at("2026-06-10T09:15:20.5+02:00");
        let latest = |text, since| {
            Cron::parse(text)
                .unwrap()
                .latest(at(since).timestamp(), &now)
        };
        let long_ago = "2019-01-01T00:00Z";
        for (text, time) in [
            ("* * * * *", "2026-06-10T09:15+02:00"),
            ("0 3 * * sat", "2026-06-06T03:00+02:00"),
            ("@monthly", "2026-06-01T00:00+02:00"),
            ("0 0 29 2 *", "2024-02-29T00:00+01:00"),
        ] {
            assert_eq!(latest(text, long_ago), Some(at(time)), "{text}");
        }
        assert_eq!(latest("0 3 * * *", "2026-06-10T03:00+02:00"), None);
    }

    #[test]
    fn what_is_no_schedule_is_refused_with_the_reason() {
        for (text, reason) in [
            ("0 3 * *", "it has 4 fields"),
            ("0 0 3 * * *", "it has 6 fields"),
            ("nightly", "it has 1 field"),
            ("@reboot", "@daily"),
            ("0 24 * * *", "the hour takes 0 to 23, and not `24`"),
            ("*/0 * * * *", "is not a schedule"),
            ("0 3 * * ß", "the weekday takes"),
            ("0 0 30 2 *", "never comes"),
        ] {
            let fault = Cron::parse(text).err().unwrap_or_default();
            assert!(fault.contains(reason), "{text}: {fault}");
        }
    }

    #[test]
    fn any_expression_is_refused_or_due_later() {
        let samples = ["30 2 * * mon-fri", "*/5 0-23/2 1,L 2 5#3", "@daily"];
        galley_testkit::fuzz(&samples, |text| {
            let now = at("2026-03-01T00:00:00+01:00");
            if let Ok(cron) = Cron::parse(text) {
                let next = cron.after(now.timestamp(), &now);
                assert!(next.is_none_or(|next| next.timestamp() > now.timestamp()));
            }
        });
    }
}
