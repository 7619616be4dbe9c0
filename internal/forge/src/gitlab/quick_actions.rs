//! Quick actions: lines such as `/merge`, which GitLab runs with the rights of whoever posts them.

/// `text` with a zero-width space in each line that has the form of a quick action, unless `old`
/// has that line already: a person put it there, and GitLab let it stand.
///
/// [`crate::sanitize`] does this to a model's text. Here it is done to all that is sent, so that no
/// way of putting texts together can bring such a line back.
pub(super) fn disarm(text: &str, old: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if is_action(line) && !old.lines().any(|kept| kept.trim_end() == line.trim_end()) {
            safe += &line.replacen('/', "/\u{200b}", 1);
        } else {
            safe += line;
        }
    }
    safe
}

fn is_action(line: &str) -> bool {
    // GitLab drops every carriage return before it looks.
    let line = line.replace('\r', "");
    let word = line.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/').is_some_and(|name| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_lines_in_the_form_of_an_action_are_changed() {
        let text = "/merge\r\n /Label ~a/b\n\r/clo\rse\n/usr/bin\n// note\na /b\n/tmp\n/approve";
        assert_eq!(
            disarm(text, "```\r\n/tmp\r\n```").replace('\u{200b}', "·"),
            "/·merge\r\n /·Label ~a/b\n\r/·clo\rse\n/usr/bin\n// note\na /b\n/tmp\n/·approve"
        );
    }

    #[test]
    fn no_new_line_is_left_as_an_action() {
        let samples = ["/merge\na\n /close b\r\n```\n/approve\n```"];
        galley_testkit::fuzz(&samples, |text| {
            assert!(!disarm(text, "").lines().any(is_action));
        });
    }
}
