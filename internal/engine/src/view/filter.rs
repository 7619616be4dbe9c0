//! Choosing several tasks at once: by name, by tag, and by when they last changed.

use std::collections::HashSet;

use galley_config::parse_duration;
use galley_contract::one_line;
use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ZonedDateTime};

use super::list::{find_among, list};
use crate::services::Services;
use crate::{Result, Summary};

/// Which tasks a command is about. A task has to fit every part that is given.
#[derive(Debug, Clone, Default)]
pub struct TaskFilter {
    /// Each an id, the start of only one id, or a task's file.
    pub names: Vec<String>,
    /// A task needs one of these, in any letter case.
    pub tags: Vec<String>,
    /// The earliest time at which a task may last have changed.
    pub since: Option<Timestamp>,
}

impl TaskFilter {
    /// Whether a task has one of the tags and is recent enough.
    pub fn admits(&self, task: &Summary) -> bool {
        let is_wanted = |tag: &String| {
            let tag = tag.to_lowercase();
            self.tags.iter().any(|wanted| wanted.to_lowercase() == tag)
        };
        let has_tag = self.tags.is_empty() || task.tags.iter().any(is_wanted);
        has_tag && self.since.is_none_or(|since| task.updated_at >= since)
    }
}

pub(crate) fn select(services: &Services, filter: &TaskFilter) -> Result<Vec<Summary>> {
    let mut tasks = list(services)?;
    if !filter.names.is_empty() {
        let find = |name: &String| find_among(services, &tasks, name);
        tasks = filter.names.iter().map(find).collect::<Result<_>>()?;
        let mut seen = HashSet::new();
        tasks.retain(|task| seen.insert(task.id.clone()));
    }
    tasks.retain(|task| filter.admits(task));
    Ok(tasks)
}

/// Reads a moment as people give one: `8h` ago, `today`, `yesterday`, the last `18:00`, or a date
/// with or without a time. It is in the user's time zone unless it has an offset.
pub fn parse_past_time(text: &str) -> Result<Timestamp, String> {
    past_time(text, &ZonedDateTime::now()).ok_or_else(|| {
        format!(
            "`{}` is not a time such as 8h, 7d, yesterday, 18:00 or 2026-03-01; for more than a \
             year ago, give a date",
            one_line(text, 60)
        )
    })
}

fn past_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = text.trim();
    let lower = text.to_lowercase();
    if let Ok(age) = parse_duration(lower.trim_end_matches(" ago")) {
        return now.timestamp().checked_sub(age).ok();
    }
    if let Ok(moment) = text.parse() {
        return Some(moment);
    }
    let yesterday = now.date().yesterday().ok()?;
    let local: DateTime = match (lower.as_str(), Time::strptime("%H:%M", text)) {
        ("today", _) => now.date().into(),
        ("yesterday", _) => yesterday.into(),
        (_, Ok(time)) if time <= now.time() => now.date().to_datetime(time),
        (_, Ok(time)) => yesterday.to_datetime(time),
        _ => text.parse().ok()?,
    };
    now.time_zone().to_timestamp(local).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::{self, TimeZone};

    use super::*;

    #[test]
    fn a_time_is_in_the_users_zone_and_a_time_of_day_is_the_last_one() {
        let now: Timestamp = "2026-03-10T06:30:00Z".parse().unwrap();
        let now = now.to_zoned_datetime(TimeZone::fixed(tz::offset(2)));
        for (text, moment) in [
            ("8h", "2026-03-09T22:30:00Z"),
            ("2 days ago", "2026-03-08T06:30:00Z"),
            ("0", "2026-03-10T06:30:00Z"),
            ("Today", "2026-03-09T22:00:00Z"),
            ("yesterday", "2026-03-08T22:00:00Z"),
            ("8:00", "2026-03-10T06:00:00Z"),
            ("18:00", "2026-03-09T16:00:00Z"),
            ("2026-03-01", "2026-02-28T22:00:00Z"),
            ("2026-03-01 09:15", "2026-03-01T07:15:00Z"),
            ("2026-03-01T09:15:00Z", "2026-03-01T09:15:00Z"),
        ] {
            assert_eq!(past_time(text, &now), moment.parse().ok(), "{text}");
        }
        for text in ["", "8", "soon", "25:00", "2026-02-30", "-1h", "9999y"] {
            assert_eq!(past_time(text, &now), None, "{text}");
        }
    }
}
