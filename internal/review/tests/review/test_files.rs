//! Which files are tests, and when a change has weakened them.

use galley_contract::*;
use galley_review::*;

use crate::support::*;

/// Inspects files that are given as their hunks, with a line of `@` between two hunks.
fn inspected(files: &[(&str, &str)]) -> Inspected {
    let mut inspection = Inspection::default();
    let mut diff = Vec::new();
    for (name, text) in files {
        let mut changed = file(name, Change::Modified, 0);
        for (start, hunk) in (1..).step_by(100).zip(text.split("\n@\n")) {
            let mut old = start..start;
            let mut new = start..start;
            for line in hunk.lines() {
                let added = line.starts_with('+');
                let side = if added { &mut new } else { &mut old };
                inspection.feed(ChangedLine {
                    path: &changed.path,
                    added,
                    number: side.end,
                    text: &line.as_bytes()[1..],
                });
                side.end += 1;
            }
            changed.hunks.push(Hunk { old, new });
        }
        if name.contains("gone") {
            changed.change = Change::Deleted;
        }
        diff.push(changed);
    }
    inspection.finish(&diff, &[])
}

#[test]
fn a_removed_assertion_is_pointed_out() {
    let new_test = "+def test_new():\n+    assert other() == 2";
    for (name, lines) in [
        ("test_a.py", "-    assert total() == 3\n+    pass"),
        ("test_a.py", "-    assert total() == 3\n+    assert True"),
        ("test_a.py", "-    assert total()\n+    # assert total()"),
        (
            "tests/a.py",
            "-  self.assertEqual(a, 3)\n+  self.assertTrue(True)",
        ),
        ("test_a.py", &format!("-    assert a\n@\n{new_test}")),
        (
            "test_a.py",
            &format!("-    assert a\n+    pass\n{new_test}"),
        ),
        (
            "a.test.ts",
            "-  expect(a).toBe(3);\n+  // expect(a).toBe(3);",
        ),
        ("src/lib.rs", "-        assert_eq!(total(), 3);"),
        ("a_test.go", "-\t\tt.Errorf(\"got %d\", a)"),
        ("a_test.go", "-\trequire.NoError(t, err)"),
        ("ATest.java", "-    assertThat(a).isEqualTo(3);"),
        ("ATests.cs", "-    Assert.Equal(3, a);"),
        ("a_spec.rb", "-    expect(a).to eq(3)"),
        ("a_test.cc", "-  EXPECT_EQ(a, 3);"),
        ("ATest.php", "-  $this->assertSame(3, $a);"),
        ("ATests.swift", "-  #expect(a == 3)"),
    ] {
        assert_eq!(
            inspected(&[(name, lines)]).warnings,
            [format!("Assertions were removed: {name} (1 assertion)")],
            "{lines}"
        );
    }
}

#[test]
fn a_test_that_was_moved_or_reformatted_is_not() {
    let removed = "-it('adds', () => {\n-  expect(add(1, 2)).toBe(3)\n-})";
    let added = "+it(\"adds\", () => {\n+  expect(\n+    add(1, 2),\n+  ).toBe(3);\n+});";
    let rust = "-#[test]\n-fn adds() {\n-    assert_eq!(add(1, 2), 3);\n-}";
    for files in [
        &[("a.test.js", &*format!("{removed}\n{added}"))][..],
        &[("a.test.js", &format!("{added}\n@\n{removed}"))],
        &[("a.test.js", removed), ("b.test.js", added)],
        &[("b.test.js", added), ("gone.test.js", removed)],
        &[("src/a.rs", rust), ("tests/a.rs", &rust.replace('-', "+"))],
        &[("test_a.py", "-    assert a\n@\n+        assert a")],
        &[(
            "test_a.py",
            "-    self.assertEqual(a, 3)\n+    assert a == 3",
        )],
        &[("a.test.js", "-import assert from 'assert'\n-// assert it")],
        &[("src/a.py", "-    assert ready")],
        &[("tests/a.rs", "-    open().expect(\"a file\");")],
    ] {
        assert_eq!(inspected(files).warnings, [""; 0], "{files:?}");
    }
}

#[test]
fn a_new_test_elsewhere_does_not_hide_a_deleted_one() {
    let files = [
        ("src/a.rs", "-#[test]\n-fn adds() {}"),
        ("src/b.rs", "+#[test]\n+fn other() {}"),
        ("test_c.py", "-def test_c():"),
        ("unused.py", "+def test_c():"),
    ];
    assert_eq!(
        inspected(&files).warnings,
        ["Tests were deleted: src/a.rs (1 test), test_c.py (1 test)"]
    );
}

#[test]
fn a_changed_snapshot_is_pointed_out_and_a_new_or_moved_one_is_not() {
    let diff = [
        file("src/__snapshots__/a.js.snap", Change::Modified, 0),
        file("testdata/a.golden", Change::Deleted, 0),
        file("tests/ui/a.stderr", Change::Modified, 0),
        file("tests/snapshots/new.snap", Change::Added, 0),
        file("src/snapshots/store.rs", Change::Modified, 0),
        FileDiff {
            renamed_from: Some(path("tests/b.snap")),
            added: 0,
            ..file("tests/c.snap", Change::Renamed, 0)
        },
    ];
    assert_eq!(
        inspect(Inspection::default(), &[], &diff, &[]).warnings,
        [
            "Snapshots or golden files changed: src/__snapshots__/a.js.snap, testdata/a.golden, \
          tests/ui/a.stderr"
        ]
    );
}

#[test]
fn tests_inside_source_files_are_listed() {
    let found = inspected(&[
        ("src/new.rs", "+#[test]\n+fn a() {}"),
        ("src/altered.rs", "-assert_eq!(a, 1);\n+assert_eq!(a, 2);"),
        ("src/doc.py", "+    >>> total()"),
        ("src/plain.rs", "+debug_assert!(a);\n+let test = 1;"),
        ("tests/a.rs", "+#[test]"),
        ("guide.md", "+#[test]"),
    ]);
    let expected = ["src/new.rs", "src/altered.rs", "src/doc.py"];
    assert_eq!(found.inline_tests, expected.map(path));
}

#[test]
fn tests_fixtures_and_snapshots_are_test_files() {
    let tests = "tests/a.rs test_a.py a_test.go src/a.spec.ts conftest.py pkg/testdata/in.json \
                 tests/fixtures/a.md src/__mocks__/fs.js src/snapshots/a.snap test.sh a.bats";
    for name in tests.split(' ') {
        assert!(is_test_file(&path(name)), "{name}");
    }
    let others = "src/latest.rs contest.py docs/spec/a.md app/fixtures/users.json Cargo.toml";
    for name in others.split(' ') {
        assert!(!is_test_file(&path(name)), "{name}");
    }
}

#[test]
fn a_shell_line_runs_its_programs_and_their_scripts() {
    for (command, files) in [
        ("./scripts/ci.sh --fast out.txt", "scripts/ci.sh"),
        (
            "CI=1 bash -e 'ci.sh' in.txt 2>&1 | tee log",
            "bash ci.sh tee",
        ),
        (
            "timeout 30s uv run python tools/a.py # then b",
            "python tools/a.py",
        ),
        ("make a\nmake b && . ./env.sh", "make . env.sh"),
    ] {
        assert_eq!(files_run_by(command).join(" "), files);
    }
    assert_eq!(files_run_by(" "), [""; 0]);
}

#[test]
fn any_changed_line_is_inspected() {
    let samples = [
        "#[test]\n#[ignore]\nfn a() { assert_eq!(b, 1); }\nit.skip(\"c\", () => expect(d).toBe(2));",
        "@pytest.mark.skip\ndef test_a():\nexport API_KEY=\"abcdefghij0123456789\"\nURL=a://b:c@d/e",
        "cd a && FOO=1 ./b.sh | xargs c; npm run d",
    ];
    galley_testkit::fuzz(&samples, |text| {
        let lines = text.split('\n').zip(["+", "-"].iter().cycle());
        let hunk: String = lines
            .map(|(line, sign)| format!("{sign}{line}\n"))
            .collect();
        inspected(&["tests/a.rs", "test_a.py", "a.spec.ts", ".env"].map(|name| (name, &*hunk)));
        files_run_by(text);
        redact(text);
    });
}
