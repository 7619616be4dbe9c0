//! `schemas/` and `examples/` stay true to the code.

use std::fs;

use galley_config::*;
use serde_json::{Value, json};

use crate::{example, parse, repository, valid, validate};

#[test]
fn the_schemas_are_current() {
    for (name, text) in schemas() {
        let stored =
            fs::read_to_string(repository().join("schemas").join(name)).unwrap_or_default();
        assert!(
            stored == text,
            "schemas/{name} is stale: run `cargo run -- schema generate`"
        );
    }
}

fn editor_complaints(format: &str, file: &Value) -> Vec<String> {
    let (_, schema) = schemas()
        .into_iter()
        .find(|(name, _)| name.starts_with(format))
        .unwrap();
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    validator
        .iter_errors(file)
        .map(|error| error.to_string())
        .collect()
}

/// As an editor sees it: through an ordinary YAML library.
fn as_json(text: &str) -> Value {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true })
        .unwrap()
}

#[test]
fn every_example_is_valid_to_galley_and_to_an_editor() {
    let names = fs::read_dir(repository().join("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".yaml")).collect();
    assert!(names.len() >= 10);
    for name in names {
        let text = example(&name);
        let (format, report) = match name.split(['-', '.']).next() {
            Some("quality") => ("quality", parse::<Quality>(&text).report),
            Some("environment") => ("environment", parse::<Environment>(&text).report),
            Some("daemon") => ("daemon", parse::<DaemonConfig>(&text).report),
            _ => {
                assert!(
                    valid::<Task>(&text)
                        .files
                        .iter()
                        .all(|file| repository().join("examples").join(&file.source).is_file())
                );
                ("task", validate(&text))
            }
        };
        assert_eq!(report, Report::default(), "{name}");
        assert_eq!(
            editor_complaints(format, &as_json(&text)),
            [""; 0],
            "{name}"
        );
    }
}

#[test]
fn an_editor_takes_the_long_and_short_forms_and_flags_mistakes() {
    let short = json!({
        "goal": "g",
        "id": 7,
        "x-a": 1,
        "executor": {"command": ["sleep", 1]},
        "supervisor": "codex",
        "depends_on": "a",
        "files": null,
    });
    for good in [as_json(crate::ordinary::LONG_FORM), short] {
        assert_eq!(editor_complaints("task", &good), [""; 0]);
    }
    assert_eq!(
        editor_complaints(
            "environment",
            &json!({"executor": {"default_cli": "codex"}})
        ),
        [""; 0]
    );
    for bad in [
        json!({}),
        json!({"goal": "g", "scope": {"forbiden_paths": []}}),
        json!({"goal": "g", "scope": {"permission": "all"}}),
    ] {
        assert_eq!(editor_complaints("task", &bad).len(), 1, "{bad}");
    }
}

#[test]
fn the_manual_names_every_key() {
    fn check(schema: &Value, page: &str) {
        for (key, inner) in schema.get("items").unwrap_or(schema)["properties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            assert!(
                ["`", "."].iter().any(|before| ["`", ".", "["]
                    .iter()
                    .any(|after| page.contains(&format!("{before}{key}{after}")))),
                "docs/ lacks `{key}`"
            );
            check(inner, page);
        }
    }
    let pages = ["task-files.md", "settings.md"]
        .map(|name| fs::read_to_string(repository().join("docs").join(name)).unwrap());
    for (_, schema) in &schemas()[..4] {
        check(&serde_json::from_str(schema).unwrap(), &pages.concat());
    }
}
