//! The path rules and the warnings.

use galley_contract::*;
use galley_review::*;

use crate::support::*;

fn stopped(
    changed: &[RepoPath],
    secrets: &[SecretHit],
    settings: &Settings,
) -> (FailureKind, String) {
    let failure = check_paths(&tree(0), changed, secrets, settings).unwrap_err();
    (failure.kind, failure.message)
}

#[test]
fn forbidden_paths_are_named_and_read_only_forbids_all() {
    let changed = ["src/a.rs", "web/.ENV"].map(path);
    let mut settings = Settings::default();
    assert_eq!(
        check_paths(&tree(0), &changed, &[], &settings)
            .unwrap()
            .tree(),
        &tree(0)
    );
    settings.forbidden_paths.forbid(".env", None).unwrap();
    let (kind, message) = stopped(&changed, &[], &settings);
    assert!(
        kind == FailureKind::ForbiddenPath && message.contains("paths: web/.ENV. Put each back"),
        "{message}"
    );

    let settings = Settings {
        permission: Permission::ReadOnly,
        ..Settings::default()
    };
    assert!(
        stopped(&changed, &[], &settings)
            .1
            .contains("read-only, but changed src/a.rs, web/.ENV.")
    );
    assert!(check_paths(&tree(0), &[], &[], &settings).is_ok());
}

#[test]
fn allowed_secrets_do_not_crowd_out_the_others() {
    let line = format!("+ghp_{}\n", random(36));
    let found = inspect(
        Inspection::default(),
        &[("fixtures/a", &line.repeat(500)), ("config.py", &line)],
        &[],
        &[],
    );
    let mut settings = Settings::default();
    settings.allow_secrets.allow("fixtures/**", None).unwrap();
    let (kind, message) = stopped(&[], &found.secrets, &settings);
    assert!(
        kind == FailureKind::SecretDetected
            && message.contains("secret: config.py:1 (GitHub token)."),
        "{message}"
    );
    settings.allow_secrets.allow("config.py", None).unwrap();
    assert!(check_paths(&tree(0), &[], &found.secrets, &settings).is_ok());
}

#[test]
fn too_many_changes_name_the_biggest_folders() {
    let mut changed: Vec<_> = (0..1996)
        .map(|n| path(&format!("web/node_modules/big/{n}.js")))
        .collect();
    changed.extend(["web/app.js", "src/a.rs", "src/b/c.rs", "README.md"].map(path));
    assert!(check_paths(&tree(0), &changed, &[], &Settings::default()).is_ok());
    changed.push(path("src/d.rs"));
    let (kind, message) = stopped(&changed, &[], &Settings::default());
    let start = "The change has 2001 paths, and the limit is 2000. \
                 Most are in web/node_modules/ (1996), src/ (3), the repository's root (1).";
    assert!(
        kind == FailureKind::TooManyChanges && message.starts_with(start),
        "{message}"
    );
}

#[test]
fn weakened_tests_are_pointed_out() {
    let lines = [
        ("tests/gone.py", "-def test_a():"),
        ("src/lib.rs", "-    #[test]\n-    fn a() {}"),
        (
            "src/renamed.test.js",
            "-it('old', () => {\n+it('new', () => {",
        ),
        ("a_test.go", "+\tt.Skip(\"later\")"),
        ("test_b.py", "+@pytest.mark.skip"),
        (
            "test_moved.py",
            "-@pytest.mark.skip\n+    @pytest.mark.skip",
        ),
        ("main.py", "+sys.exit(1)\n+limit.skip(2)\n-    split(x)"),
        ("guide.md", "+#[ignore]"),
    ];
    let diff = [
        file("tests/gone.py", Change::Deleted, 0),
        file("src/latest.rs", Change::Deleted, 0),
        FileDiff {
            renamed_from: Some(path("test_c.py")),
            ..file("old_c.py", Change::Renamed, 0)
        },
    ];
    assert_eq!(
        inspect(Inspection::default(), &lines, &diff, &[]).warnings,
        [
            "Test files were deleted: tests/gone.py",
            "Test files were renamed and may no longer run: test_c.py to old_c.py",
            "Tests were deleted: src/lib.rs (1 test)",
            "Tests are newly skipped: a_test.go, test_b.py",
        ]
    );
}

#[test]
fn a_checks_own_files_are_pointed_out_and_its_subjects_are_not() {
    let diff = ["scripts/ci.sh", "Makefile", "web/package.json", "out.txt"]
        .map(|name| file(name, Change::Modified, 0));
    for (command, own) in [
        ("./scripts/ci.sh --fast", Some("scripts/ci.sh")),
        (
            "cd scripts && CI=1 bash -e ci.sh out.txt",
            Some("scripts/ci.sh"),
        ),
        ("make test", Some("Makefile")),
        ("cd web; npm test", Some("web/package.json")),
        ("lint --config out.txt", Some("out.txt")),
        ("grep -q done out.txt", None),
    ] {
        let expected =
            own.map(|own| format!("The script or configuration of the check `t` changed: {own}"));
        assert_eq!(
            inspect(Inspection::default(), &[], &diff, &[check("t", command)]).warnings,
            Vec::from_iter(expected)
        );
    }
}

#[test]
fn a_copied_input_is_pointed_out_and_a_quotation_is_not() {
    let spec = path("spec.md");
    let text = numbered(10).join("\r\n");
    let added = |count| {
        numbered(count)
            .iter()
            .map(|line| format!("+  {line}\n"))
            .collect::<String>()
    };
    let lines = [("quote.md", &*added(1).repeat(20)), ("copy.md", &added(9))];
    let found = inspect(
        Inspection::new([(&spec, text.as_bytes())]),
        &lines,
        &[],
        &[],
    );
    assert_eq!(
        found.warnings,
        ["An input that is not to be committed was copied: spec.md into copy.md"]
    );
}

#[test]
fn added_conflict_markers_are_listed() {
    let lines = [
        ("left", "+<<<<<<< HEAD\n+a\n+======="),
        ("mended", "-<<<<<<< HEAD"),
        ("a.rst", "+Heading\n+======="),
    ];
    let found = inspect(Inspection::default(), &lines, &[], &[]);
    assert_eq!(found.conflict_markers, [path("left")]);
    assert_eq!(found.warnings, ["Conflict markers were added: left"]);
}
