//! A repository's template for pull requests, and the places in it that Galley writes.
//!
//! Each place lies between two markers. A later round rewrites only those, so whatever people add,
//! tick or delete around them stays.

use crate::sanitize::{cut, length};

const END: &str = "<!-- galley:end -->";
/// The room that a long template has to leave for Galley's own text.
const MIN_ROOM: usize = 1_500;

/// A part of a description that can stand under a heading of the template.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// Whatever has no heading of its own.
    Rest,
    Checks,
    Risks,
    Goal,
    Changes,
}

impl Part {
    const ALL: [Self; 5] = [
        Self::Rest,
        Self::Checks,
        Self::Risks,
        Self::Goal,
        Self::Changes,
    ];

    fn marker(self) -> &'static str {
        match self {
            Self::Rest => "<!-- galley:description -->",
            Self::Checks => "<!-- galley:checks -->",
            Self::Risks => "<!-- galley:risks -->",
            Self::Goal => "<!-- galley:goal -->",
            Self::Changes => "<!-- galley:changes -->",
        }
    }

    /// The part that a heading asks for, going by the starts of its words.
    fn under(heading: &str) -> Option<Self> {
        let heading = heading.to_lowercase();
        let has = |stems: &[&str]| {
            let mut words = heading.split(|c: char| !c.is_alphabetic());
            words.any(|word| stems.iter().any(|stem| word.starts_with(stem)))
        };
        // These ask for a person's own statement.
        if has(&["type", "kind", "checklist", "breaking", "changelog", "note"]) {
            None
        } else if has(&["test", "verif", "validat"]) {
            Some(Self::Checks)
        } else if has(&["risk"]) {
            Some(Self::Risks)
        } else if has(&[
            "why", "reason", "motiv", "goal", "purpose", "problem", "context",
        ]) {
            Some(Self::Goal)
        } else if has(&[
            "summary", "descri", "what", "change", "overview", "solution",
        ]) {
            Some(Self::Changes)
        } else {
            None
        }
    }
}

/// The paths at which forges look for a repository's default template, in their usual spellings.
pub fn template_paths() -> Vec<String> {
    let mut paths = Vec::new();
    for folder in [
        ".github/",
        ".gitea/",
        ".azuredevops/",
        ".vsts/",
        "",
        "docs/",
    ] {
        for name in ["pull_request_template", "PULL_REQUEST_TEMPLATE"] {
            paths.extend([".md", ".MD", ".txt", ""].map(|end| format!("{folder}{name}{end}")));
        }
    }
    for name in ["Default", "default"] {
        paths.push(format!(".gitlab/merge_request_templates/{name}.md"));
    }
    paths
}

/// `template` with an empty place under the first heading that asks for each part.
pub(crate) fn with_places(template: &str, limit: usize) -> String {
    let mut body = String::new();
    let mut in_code = false;
    let mut in_comment = false;
    for line in cut(template, limit.saturating_sub(MIN_ROOM)).lines() {
        body.extend([line, "\n"]);
        let heading = line.trim_start_matches('#');
        let is_heading = heading != line && heading.starts_with(' ');
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        in_comment = (in_comment || line.contains("<!--")) && !line.contains("-->");
        if is_heading
            && !in_code
            && !in_comment
            && let Some(part) = Part::under(heading)
            && !body.contains(part.marker())
        {
            body += &format!("\n{}{END}\n\n", part.marker());
        }
    }
    body.trim_end().to_owned()
}

/// `old` with Galley's places written afresh. `render` gives a text for each of the parts, within a
/// limit for them all. People's text is never cut to make room.
pub(crate) fn fill(
    old: &str,
    limit: usize,
    render: impl FnOnce(&[Part], usize) -> Vec<String>,
) -> String {
    let rest = Part::Rest.marker();
    let mut body = match old {
        old if old.contains(rest) => old.to_owned(),
        old if old.trim().is_empty() => rest.to_owned(),
        old => format!("{old}\n\n{rest}"),
    };
    let mut parts = Vec::new();
    for part in Part::ALL {
        if let Some(emptied) = write(&body, part, "") {
            body = emptied;
            parts.push(part);
        }
    }
    let Some(room) = limit.checked_sub(length(&body)) else {
        return old.to_owned();
    };
    for (part, text) in parts.iter().zip(render(&parts, room)) {
        body = write(&body, *part, &text).unwrap_or(body);
    }
    body
}

/// `body` with `text` in the place for `part`. `None` if it has none, or a person took its end out.
fn write(body: &str, part: Part, text: &str) -> Option<String> {
    let marker = part.marker();
    let (before, rest) = body.split_once(marker)?;
    let after = match rest.split_once(END) {
        Some((own, after)) if !own.contains("<!-- galley:") => after,
        _ if part == Part::Rest => "",
        _ => return None,
    };
    Some(format!("{before}{marker}\n{text}\n\n{END}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(old: &str, round: u32) -> String {
        fill(old, 4_000, |parts, _| {
            Vec::from_iter(parts.iter().map(|part| format!("{part:?}{round}")))
        })
    }

    fn words(body: &str) -> String {
        let shown = body.lines().filter(|line| !line.starts_with("<!-- galley"));
        Vec::from_iter(shown.flat_map(str::split_whitespace)).join(" ")
    }

    #[test]
    fn only_headings_that_ask_for_a_fact_get_one() {
        let template = "## Type of change\r\n<!--\n# Why\n-->\n```\n# test\n```\n# What changed\n\
                        ### Why?\n## Summary\n## How was it tested\n- [ ] By hand";
        assert_eq!(
            words(&filled(&with_places(template, 4_000), 1)),
            "## Type of change <!-- # Why --> ``` # test ``` # What changed Changes1 ### Why? \
             Goal1 ## Summary ## How was it tested Checks1 - [ ] By hand Rest1"
        );
    }

    #[test]
    fn what_people_did_to_the_template_stays() {
        let first = filled(&with_places("# Why\n- [ ] a\n# Risks", 4_000), 1);
        let edited = first.replace("[ ]", "[x]").replacen(END, "Mine", 1);
        assert_eq!(
            words(&filled(&edited, 2)),
            "# Why Goal1 Mine - [x] a # Risks Risks2 Rest2"
        );
    }

    #[test]
    fn a_long_template_leaves_room() {
        let body = filled(&with_places(&"A line\n".repeat(2_000), 4_000), 1);
        assert!(length(&body) <= 4_000 && body.contains("Rest1"));
    }

    #[test]
    fn any_template_is_filled_again_and_again() {
        let samples = ["## Summary\n<!-- a -->\n\nTesting\n---\n- [ ] b\n```\n# c\n```\n**Why**\n"];
        galley_testkit::fuzz(&samples, |text| {
            let first = filled(&with_places(text, 2000), 1);
            assert!(filled(&first, 2).contains("Rest2"));
        });
    }
}
