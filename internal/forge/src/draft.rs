//! Drafts on Gitea and GitLab, where a mark at the start of the title is all that makes one.

/// The marks that a vendor knows. Galley writes the first.
pub(crate) struct DraftMarks(pub &'static [&'static str]);

/// The room that a title must leave for a mark and its space.
pub(crate) const MARK_ROOM: usize = 8;

impl DraftMarks {
    /// A title's mark as it was written, if it has one, and the rest of it.
    pub fn split<'a>(&self, title: &'a str) -> (Option<&'a str>, &'a str) {
        for mark in self.0 {
            if let Some((start, rest)) = title.split_at_checked(mark.len())
                && start.eq_ignore_ascii_case(mark)
            {
                return (Some(start), rest.trim_start());
            }
        }
        (None, title)
    }

    /// The title for a new pull request.
    pub fn opening(&self, title: &str, draft: bool) -> String {
        let mark = if draft { self.0.first().copied() } else { None };
        self.with(mark, title)
    }

    fn with(&self, mark: Option<&str>, title: &str) -> String {
        match mark {
            Some(mark) => format!("{mark} {title}"),
            // A zero-width space keeps the title's own words from making a draft.
            None if self.split(title).0.is_some() => format!("\u{200b}{title}"),
            None => title.to_owned(),
        }
    }

    /// The title that was asked for, out of what the forge holds.
    pub fn bare<'a>(&self, title: &'a str) -> &'a str {
        match title.strip_prefix('\u{200b}') {
            Some(rest) if self.split(rest).0.is_some() => rest,
            _ => self.split(title).1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKS: DraftMarks = DraftMarks(&["WIP:", "[WIP]"]);

    #[test]
    fn a_title_reads_back_and_never_makes_a_draft_itself() {
        for title in ["Plain", "WIP: limits on boards"] {
            for draft in [true, false] {
                let sent = MARKS.opening(title, draft);
                assert_eq!(MARKS.split(&sent).0.is_some(), draft);
                assert_eq!(MARKS.bare(&sent), title);
            }
        }
    }
}
