//! The references in a user's own text that have a merge close an issue.

const KEYWORDS: [&str; 9] = [
    "close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved",
];
const MAX_REFERENCES: usize = 20;
const MAX_REFERENCE_BYTES: usize = 200;

/// Each closing word of `text` with the issue after it, such as `Closes #12`. As on a forge, one
/// that is shown as code does not count.
pub fn closing_references(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for prose in text.split('`').step_by(2) {
        let words = Vec::from_iter(prose.split_whitespace());
        for (word, next) in words.iter().zip(words.iter().skip(1)) {
            let word = word.trim_start_matches('(').trim_end_matches(':');
            let issue = next.trim_end_matches(['.', ',', ';', ':', '!', ')']);
            let reference = format!("{word} {issue}");
            if KEYWORDS.contains(&word.to_lowercase().as_str())
                && names_an_issue(issue)
                && !found.contains(&reference)
                && found.len() < MAX_REFERENCES
            {
                found.push(reference);
            }
        }
    }
    found
}

/// Whether `word` is like `#1`, `owner/name#1`, `AB#1`, `GH-1` or an issue's address.
fn names_an_issue(word: &str) -> bool {
    let start = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "#/:._-".contains(c);
    let is_address = start.starts_with("http") && start.ends_with("/issues/");
    start != word
        && word.len() <= MAX_REFERENCE_BYTES
        && word.chars().all(is_plain)
        && (start.ends_with('#') || start.eq_ignore_ascii_case("gh-") || is_address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_word_before_an_issue_counts() {
        let text = "See #1, fix 2 bugs (fixes: a/b#3).\nCloses #4, Closes #4 `fix #5` prefix #6 \
                    fix @a#7 resolves https://x.test/a/b/issues/8";
        assert_eq!(
            closing_references(text),
            [
                "fixes a/b#3",
                "Closes #4",
                "resolves https://x.test/a/b/issues/8"
            ]
        );
    }
}
