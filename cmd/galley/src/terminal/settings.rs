//! A repository's settings, as a table of keys, sources and values.

use galley_contract::one_line;
use galley_engine::{ProfileView, SettingView};
use serde_json::Value;

use super::style::{FAINT, paint};
use super::{table, words};

/// A row for each setting, and then where each file that they name is.
pub fn table(profile: &ProfileView) -> String {
    let mut rows = vec![
        ["KEY", "SOURCE", "VALUE"]
            .map(|it| paint(FAINT, it))
            .to_vec(),
    ];
    let mut files = Vec::new();
    for setting in &profile.settings {
        let source = source(setting);
        if let Some(file) = &setting.file {
            let mut place = words::path(file);
            if let ("repository", Some(base)) = (setting.source, &profile.base) {
                place += &format!(", as of commit {}", base.short());
            }
            files.push(vec![paint(FAINT, &source), place]);
        }
        for (key, value) in entries(setting) {
            let row = vec![one_line(&key, 80), source.clone(), flow(value)];
            rows.push(match setting.file {
                Some(_) => row,
                None => row.iter().map(|cell| paint(FAINT, cell)).collect(),
            });
        }
    }
    files.sort();
    files.dedup();
    let text = format!("{}\n{}", table::lines(rows), table::lines(files));
    text.trim_end().to_owned()
}

fn source(setting: &SettingView) -> String {
    let name = setting.file.as_ref().and_then(|file| file.file_name());
    match (setting.source, name.map(|name| name.to_string_lossy())) {
        ("root", Some(name)) => format!("root's {name}"),
        ("repository", Some(name)) => format!(".galley/{name}"),
        (_, Some(name)) => name.into_owned(),
        (source, None) => source.to_owned(),
    }
}

/// A list of mappings gets a row for each, as it would not fit on one.
fn entries(setting: &SettingView) -> Vec<(String, &Value)> {
    match &setting.value {
        Value::Array(items) if items.iter().any(Value::is_object) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (format!("{}[{index}]", setting.key), item))
            .collect(),
        value => vec![(setting.key.clone(), value)],
    }
}

/// A value on one line, as YAML would have it but for most quotes.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() && *text == one_line(text, usize::MAX) => {
            text.clone()
        }
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(flow).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let field = |(key, value)| format!("{key}: {}", flow(value));
            let fields: Vec<String> = fields.iter().map(field).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => galley_contract::printable(&other.to_string()),
    }
}
