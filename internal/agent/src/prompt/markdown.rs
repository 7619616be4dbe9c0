//! The little that the prompts need of a template language, and the fence that keeps data apart from instructions.

/// Replaces `{{name}}` with its value. `{{#name}}…{{/name}}` stays if the value is not empty, `{{^name}}…{{/name}}`
/// if it is. Values are never scanned, so no text can smuggle a tag in.
pub(super) fn fill(template: &str, values: &[(&str, String)]) -> String {
    let value = |name: &str| {
        let found = values.iter().find(|(known, _)| *known == name);
        debug_assert!(
            found.is_some(),
            "the template names `{name}`, which has no value"
        );
        found.map_or("", |(_, value)| value.as_str())
    };
    let mut out = String::new();
    let mut sections: Vec<bool> = Vec::new();
    for line in template.split_inclusive('\n') {
        let start = out.len();
        let mut rest = line;
        while let Some((before, (tag, after))) = rest
            .split_once("{{")
            .and_then(|(a, b)| Some((a, b.split_once("}}")?)))
        {
            let shown = !sections.contains(&false);
            out.push_str(if shown { before } else { "" });
            match tag.split_at_checked(1) {
                Some(("#", name)) => sections.push(!value(name).is_empty()),
                Some(("^", name)) => sections.push(value(name).is_empty()),
                Some(("/", _)) => drop(sections.pop()),
                _ => out.push_str(if shown { value(tag) } else { "" }),
            }
            rest = after;
        }
        let only_tags = rest.len() < line.len() && out.len() == start && rest == "\n";
        if !only_tags && !sections.contains(&false) {
            out.push_str(rest);
        }
    }
    out
}

/// The value of a tag that only switches a section on or off.
pub(super) fn flag(on: bool) -> String {
    if on { "yes".into() } else { String::new() }
}

/// `content` in a Markdown fence that is longer than any run of backticks in it, so it cannot close the fence.
pub(super) fn fence(language: &str, content: &str) -> String {
    if content.trim().is_empty() {
        return String::new();
    }
    let longest = content
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        content.strip_suffix('\n').unwrap_or(content)
    )
}

/// A Markdown list. An item's later lines are indented to stay inside it.
pub(super) fn bullets<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    join(
        items
            .into_iter()
            .map(|item| format!("- {}", item.as_ref().trim().replace('\n', "\n  "))),
        "\n",
    )
}

pub(super) fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}
