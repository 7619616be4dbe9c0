//! What an entry of a path list covers.

use galley_contract::{PathRules, RepoPath};

fn path(name: impl AsRef<[u8]>) -> RepoPath {
    RepoPath::new(name).unwrap()
}

/// Each case is an entry, paths that it covers, and paths that it does not.
#[track_caller]
fn check(forbidden: bool, folder: Option<&str>, cases: &[(&str, &[&str], &[&str])]) {
    for (entry, covered, spared) in cases {
        let mut rules = PathRules::default();
        let add = if forbidden {
            PathRules::forbid
        } else {
            PathRules::allow
        };
        add(&mut rules, entry, folder.map(path).as_ref()).unwrap();
        let stored: PathRules =
            serde_json::from_value(serde_json::to_value(&rules).unwrap()).unwrap();
        for name in covered.iter().chain(*spared) {
            let expected = covered.contains(name);
            assert_eq!(
                [rules.covers(&path(name)), stored.covers(&path(name))],
                [expected; 2],
                "{entry} on {name:?}"
            );
        }
    }
}

#[test]
fn an_entry_is_a_name_and_a_glob_and_covers_what_is_under_it() {
    check(
        false,
        None,
        &[
            (".", &["a", "a/b"], &[]),
            ("./src/", &["src", "src/a/b"], &["src2", "a/src", "SRC"]),
            (r".\src\gen\", &["src/gen/a"], &["src/a"]),
            ("*.md", &["a.md", ".md"], &["docs/a.md"]),
            (
                "crates/*/tests",
                &["crates/a/tests/b.rs"],
                &["crates/a/b/tests"],
            ),
            ("db/**", &["db/a", "db/a/b\nc"], &["db2/a"]),
            ("**/*.{css,js}", &["a.css", "a/b.js"], &["a.json"]),
            (
                "app/[id]/page.tsx",
                &["app/[id]/page.tsx", "app/i/page.tsx"],
                &["app/x/page.tsx"],
            ),
            (
                "app/[id]/*.tsx",
                &["app/[id]/page.tsx"],
                &["app/[id]/a.css"],
            ),
        ],
    );
}

#[test]
fn a_forbidden_entry_ignores_case_and_a_bare_name_matches_anywhere() {
    check(
        true,
        None,
        &[
            (
                ".env",
                &[".env", "a/b/.ENV", ".env/x"],
                &[".env.example", "a.env"],
            ),
            ("./secrets/", &["secrets/a", "a/Secrets/b"], &["secrets2"]),
            ("*.PEM", &["a/b.pem", "a\nb.pem"], &["a.pem.txt"]),
            ("/.env", &[".Env"], &["a/.env"]),
            ("config/prod", &["Config/PROD/a"], &["a/config/prod"]),
            ("Clé", &["a/CLÉ", "cle\u{301}"], &["cle"]),
            ("**/end.", &["a/end."], &["a/end"]),
        ],
    );
}

#[test]
fn entries_start_at_the_tasks_folder_whose_name_is_no_glob() {
    check(
        false,
        Some("apps/[a]"),
        &[
            (".", &["apps/[a]", "apps/[a]/x"], &["x", "apps/[a]2/x"]),
            ("*.rs", &["apps/[a]/x.rs"], &["apps/a/x.rs", "x.rs"]),
            ("/docs", &["docs/x"], &["apps/[a]/docs"]),
            ("../common", &["apps/common/x"], &["common"]),
        ],
    );
    check(
        true,
        Some("Pkg"),
        &[
            (".env", &["Pkg/a/.env", ".env", "other/.env"], &[]),
            ("a/b", &["pkg/A/b"], &["a/b"]),
            ("../lock", &["lock"], &["Pkg/lock"]),
            ("*", &["Pkg/a/b"], &["a"]),
        ],
    );
}

#[test]
fn names_are_bytes() {
    let mut rules = PathRules::default();
    assert!(!rules.covers(&path("a.key")));
    rules.forbid("*.key", None).unwrap();
    rules.allow("x*", Some(&path(b"\xfe"))).unwrap();
    assert!(rules.covers(&path(b"a/\xff.KEY")) && rules.covers(&path(b"\xfe/x\xff")));
    assert!(!rules.covers(&path(b"\xff/x")));
}

#[test]
fn a_plain_list_in_json_is_entries_at_the_root() {
    let rules: PathRules = serde_json::from_str(r#"["src/", "*.md"]"#).unwrap();
    assert!(
        rules.covers(&path("src/a")) && rules.covers(&path("a.md")) && !rules.covers(&path("a"))
    );
}
