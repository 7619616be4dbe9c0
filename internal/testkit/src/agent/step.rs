//! One call's worth of a scripted agent, and its translation to bash.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// What an agent does on one call: runs snippets, answers, and exits. A `&str` is a snippet.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Step {
    snippets: Vec<String>,
    fields: Map<String, Value>,
    /// Lists of the answer that depend on the request: the field, and the bash that prints it.
    lists: BTreeMap<String, String>,
    printed: Option<String>,
    exit: u8,
}

/// Runs a snippet with `bash -e` and gives no answer. If the snippet fails, so does the agent.
pub fn sh(snippet: &str) -> Step {
    Step::default().sh(snippet)
}

/// Gives exactly this answer, a JSON object.
pub fn answer(answer: Value) -> Step {
    let Value::Object(fields) = answer else {
        panic!("an answer is an object; use `printing` for anything else")
    };
    Step {
        fields,
        ..Step::default()
    }
}

/// A verdict of `accepted`, with every criterion satisfied.
pub fn accept() -> Step {
    answer(json!({"status": "accepted", "summary": "The change does what was asked."}))
        .criteria("satisfied")
}

/// A verdict of `needs_revision` with these findings, and no criterion satisfied.
pub fn revise(findings: impl IntoIterator<Item = Value>) -> Step {
    let verdict =
        answer(json!({"status": "needs_revision", "summary": "The change needs more work."}));
    verdict
        .with("findings", Vec::from_iter(findings))
        .criteria("not_satisfied")
}

/// An executor's answer that declines every open finding.
pub fn decline(reason: &str) -> Step {
    answer(json!({"status": "completed"})).for_each_id(
        "declined_findings",
        "open_findings",
        json!({"reason": reason}),
    )
}

/// Asks to be called again later.
pub fn rate_limited(retry_after_s: u64) -> Step {
    answer(json!({"retry_after_s": retry_after_s})).exit(75)
}

/// A finding for a verdict. `severity` is `critical`, `high`, `medium` or `low`.
pub fn finding(severity: &str, file: &str, line: u32, title: &str) -> Value {
    json!({
        "severity": severity,
        "file": file,
        "line": line,
        "title": title,
        "category": "correctness",
    })
}

impl Step {
    /// Runs a snippet before answering, after any that were added earlier.
    pub fn sh(mut self, snippet: &str) -> Self {
        self.snippets.push(snippet.to_owned());
        self
    }

    /// Waits for `Scratch::release(name)`. Fails once the test's folder is gone, so it never
    /// lingers.
    pub fn held_until(self, name: &str) -> Self {
        self.sh(&format!(
            r#"until [ -e "$OUT"/{} ]; do [ -d "$OUT" ]; sleep 0.02; done"#,
            quoted(name)
        ))
    }

    /// Sets one field of the answer.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.lists.remove(field);
        self.fields.insert(field.to_owned(), value.into());
        self
    }

    /// Rules `satisfied` or `not_satisfied` on every criterion in the request.
    pub fn criteria(self, status: &str) -> Self {
        self.for_each_id(
            "acceptance",
            "acceptance_criteria",
            json!({"status": status, "evidence": "As scripted."}),
        )
    }

    /// Rules `fixed`, `still_present`, `not_relevant` or `dismissed` on every open finding.
    pub fn verify(self, status: &str) -> Self {
        self.for_each_id(
            "fix_verifications",
            "open_findings",
            json!({"status": status, "reason": "As scripted."}),
        )
    }

    /// Claims to have read every file that the request's diff left out.
    pub fn opening_omitted(mut self) -> Self {
        self.fields.remove("reviewed_files");
        self.lists.insert(
            "reviewed_files".into(),
            "each .diff.omitted path '' ''".into(),
        );
        self
    }

    /// Prints `text` and writes no result file. `{answer}` in it stands for the answer.
    pub fn printing(self, text: &str) -> Self {
        Self {
            printed: Some(text.to_owned()),
            ..self
        }
    }

    pub fn exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    /// Makes `field` a list with a copy of `item` for each entry of `list`, under that entry's id.
    fn for_each_id(mut self, field: &str, list: &str, item: Value) -> Self {
        let rest = item.to_string().replacen('{', ",", 1);
        self.fields.remove(field);
        self.lists.insert(
            field.to_owned(),
            format!(r#"each .{list} id '{{"id":' {}"#, quoted(&rest)),
        );
        self
    }

    pub(super) fn script(&self) -> String {
        let mut lines: Vec<_> = self
            .snippets
            .iter()
            .map(|code| format!("bash -ec {} < /dev/null", quoted(code)))
            .collect();
        let given = self
            .fields
            .iter()
            .map(|(field, value)| quoted(&format!("{}:{value}", json!(field))));
        let derived = self
            .lists
            .iter()
            .map(|(field, each)| format!(r#"'"{field}":'"$({each})""#));
        let members: Vec<_> = given.chain(derived).collect();
        lines.push(format!("answer='{{'{}'}}'", members.join(",")));
        if let Some(text) = &self.printed {
            let pieces: Vec<_> = text.split("{answer}").map(quoted).collect();
            lines.push(format!(r"printf '%s\n' {}", pieces.join(r#""$answer""#)));
        } else if !members.is_empty() {
            lines.push(r#"printf '%s\n' "$answer" > "$GALLEY_RESULT""#.to_owned());
        }
        lines.push(format!("exit {}\n", self.exit));
        lines.join("\n")
    }
}

impl From<&str> for Step {
    fn from(snippet: &str) -> Self {
        sh(snippet)
    }
}

impl From<String> for Step {
    fn from(snippet: String) -> Self {
        sh(&snippet)
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
