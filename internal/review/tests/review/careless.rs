//! What an agent leaves lying about: a `.env` file, or installed packages.

use galley_contract::*;
use galley_review::*;

use crate::support::*;

fn secret_lines(name: &str, change: Change, text: &str) -> Vec<u32> {
    let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let diff = [file(name, change, 0)];
    let found = inspect(Inspection::default(), &[(name, &added)], &diff, &[]);
    found.secrets.iter().map(|hit| hit.line).collect()
}

/// A value that a program might have made.
fn made() -> String {
    digest("seed")[..20].to_owned()
}

#[test]
fn a_new_env_file_with_credentials_is_a_secret() {
    let text = format!(
        "PORT=3000\nDATABASE_URL=postgres://app:{}@db.example.test/app\n\
         export SESSION_SECRET=\"{}\"\ndb_password = opensesame\nMAPS_KEY={}",
        "tulip7",
        made(),
        made()
    );
    for name in [".env", "web/.env.local", ".env.production", "prod.env"] {
        assert_eq!(secret_lines(name, Change::Added, &text), [2, 3, 4, 5]);
    }
    // These are meant to be committed, so a value that a person typed is a default.
    assert_eq!(secret_lines(".env.example", Change::Added, &text), [3, 5]);
    assert_eq!(secret_lines(".env", Change::Modified, &text), [3, 5]);
    assert_eq!(secret_lines("src/env.py", Change::Added, &text), [0; 0]);
}

#[test]
fn an_env_file_without_credentials_is_none() {
    let text = format!(
        "API_URL=https://api.test:8443/a@b\nSESSION_SECRET=\nAPI_KEY=your-key-here\n\
         DB_PASSWORD=${{PASSWORD}}\nURL=postgres://app:$PASSWORD@db/app\nJWT_SECRET=change-me\n\
         TOKEN=<paste it>\nUSE_TOKEN=false\nTOKEN_TTL=3600\nSORT_KEY=name\n# PASSWORD=anything\n\
         PRIVATE_KEY=/run/keys/app.pem\nNEXT_PUBLIC_API_KEY={}",
        made()
    );
    assert_eq!(secret_lines(".env", Change::Added, &text), [0; 0]);
}

#[test]
fn recognisable_credentials_are_masked_and_code_is_not() {
    let value = made();
    for form in [
        "+DATABASE_URL=postgres://app:VALUE@db/app\n",
        "cannot reach \"redis://:VALUE@cache:6379\"",
        "+SESSION_SECRET=VALUE\n+PORT=3000",
        "é export PGPASSWORD='VALUE' && psql",
    ] {
        let text = form.replace("VALUE", &value);
        assert_eq!(redact(&text), form.replace("VALUE", "[redacted]"));
    }
    for code in [
        "postgres://postgres:postgres@localhost:5432/app",
        "API_TOKEN=$(cat token2.txt)",
        "API_TOKEN=\"x1; rm -r build\"",
        "API_TOKEN=b64decode(raw)",
        "if NEXT_TOKEN==token12 {",
        "MAX_TOKEN=4096 SECRET=\"é",
    ] {
        assert_eq!(redact(code), code);
    }
}

/// The message with which the gates stop a change, if they do.
fn stopped(diff: &[FileDiff], allowed: &[&str]) -> Option<String> {
    let mut settings = Settings::default();
    for entry in allowed {
        settings.allowed_paths.allow(entry, None).unwrap();
    }
    let changed: Vec<_> = diff.iter().map(|file| file.path.clone()).collect();
    let found = through_json(&inspect(Inspection::default(), &[], diff, &[]));
    let failure = check_inspected(&tree(0), &changed, &found, &settings).err()?;
    assert_eq!(failure.kind, FailureKind::TooManyChanges);
    Some(failure.message)
}

fn added(names: &[&str]) -> Vec<FileDiff> {
    let added = names.iter().map(|name| file(name, Change::Added, 0));
    added.collect()
}

#[test]
fn new_packages_go_back_unless_allowed_paths_names_them() {
    for (names, folder) in [
        (
            &["src/node_modules/a/node_modules/b.js"][..],
            "src/node_modules",
        ),
        (&["src/node_modules"], "src/node_modules"),
        (&["src/.venv/bin/python"], "src/.venv"),
        (&["src/py312/pyvenv.cfg", "src/py312/bin/pip"], "src/py312"),
    ] {
        let diff = added(names);
        for broad in [&[][..], &["src"], &["**"], &["."], &["node_modules"]] {
            let message = stopped(&diff, broad).unwrap();
            assert!(message.contains(&format!("them: {folder}. ")), "{message}");
        }
        assert_eq!(stopped(&diff, &[folder]), None);
        assert_eq!(stopped(&diff, &[&folder.replace("src", "**")]), None);
    }
    let two = added(&["node_modules/a/i.js", "node_modules/b/i.js"]);
    assert!(stopped(&two, &["node_modules/a", "**"]).is_some());
    assert_eq!(stopped(&two, &["node_modules/a", "node_modules/b"]), None);
}

#[test]
fn packages_that_the_base_tracks_can_be_changed() {
    for change in [Change::Modified, Change::Deleted] {
        let mut diff = added(&["node_modules/b/i.js", "vendor/c.go", "src/venv.py"]);
        diff.push(file("node_modules/a/i.js", change, 0));
        assert_eq!(stopped(&diff, &[]), None);
        diff.extend(added(&["web/node_modules/a/i.js"]));
        assert!(stopped(&diff, &[]).unwrap().contains(": web/node_modules."));
    }
}
