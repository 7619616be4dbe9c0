use std::os::unix::fs::symlink;
use std::path::Path;

use galley_agent::Guard;
use galley_contract::PathRules;
use serde_json::{Value, json};

use super::effects::Effect;
use super::{HookEvent, guard, patch};

/// A worktree in which `.env` and `migrations/` are forbidden, with a folder beside it.
struct Bench {
    guard: Guard,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let worktree = folder.path().join("worktree");
        let mut forbidden = PathRules::default();
        for made in ["worktree/src", "worktree/db/migrations", "beside"] {
            std::fs::create_dir_all(folder.path().join(made)).unwrap();
        }
        for (link, target) in [
            ("out", "../beside"),
            ("alias", ".env"),
            ("deep", "db/migrations"),
            ("loop", "loop"),
        ] {
            symlink(target, worktree.join(link)).unwrap();
        }
        [".env", "db/migrations"]
            .iter()
            .for_each(|entry| forbidden.forbid(entry, None).unwrap());
        Self {
            guard: Guard {
                version: 1,
                worktree,
                forbidden,
                read_only: false,
            },
            _folder: folder,
        }
    }

    fn event(&self, tool: &str, input: Value) -> Vec<u8> {
        let event = json!({
            "hook_event_name": "PreToolUse",
            "cwd": self.guard.worktree,
            "tool_name": tool,
            "tool_input": input,
        });
        event.to_string().into_bytes()
    }

    fn objection(&self, tool: &str, input: Value) -> String {
        guard::objection(
            &self.guard,
            &HookEvent::parse(&self.event(tool, input)).unwrap(),
        )
        .unwrap_or_default()
    }
}

const DENIED: &[(&str, &str)] = &[
    ("git push", "push"),
    (
        "cargo test && FOO=1 /usr/bin/git -C . -c a=b push -f origin HEAD",
        "push",
    ),
    (
        "if true; then timeout 30 env -u X git \\\n push; fi",
        "push",
    ),
    ("bash -lc 'cd src; git \"push\"'", "push"),
    ("echo \"$(git push 2>&1)\"", "push"),
    ("echo `git push`", "push"),
    ("cat <<EOF\ntext\nEOF\ngit push", "push"),
    ("sh <<'EOF'\ngit push\nEOF", "push"),
    ("gh -R a/b pr create --fill", "pull request"),
    ("gh api repos/a/b/pulls -f title=x", "pull request"),
    ("az repos pr create", "pull request"),
    ("echo A=1>>.ENV", "forbidden"),
    ("echo x | tee -a src/.env", "forbidden"),
    ("cd db && touch migrations/1.sql", "forbidden"),
    ("cp src/1.sql deep", "forbidden"),
    ("mv db/migrations/1.sql src", "forbidden"),
    ("git mv src/a .env", "forbidden"),
    ("sed -i 's/a/b/' .env", "forbidden"),
    ("rm -rf db/migrations", "forbidden"),
    (
        "cd db && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: migrations/2.sql\n+x\n*** \
         End Patch\nEOF",
        "forbidden",
    ),
    ("echo x > ../beside/a", "outside"),
    ("echo x > out/a", "outside"),
    ("(cd src); echo x > ../a", "outside"),
    ("rm .git", "repository"),
    ("git >/dev/null push", "push"),
    ("> .env", "forbidden"),
    ("{ echo a; } > .env", "forbidden"),
    ("for a in b; do echo $a; done >> '.e'nv", "forbidden"),
    ("cat <<EOF > .env\nA=1\nEOF", "forbidden"),
    ("cat > .env <<EOF\nA=1\nEOF", "forbidden"),
    ("cat <<EOF && git push\ntext\nEOF", "push"),
    ("bash <<< 'git push'", "push"),
    ("while true; do time git push; done", "push"),
    ("case a in a) git push;; esac", "push"),
    ("export A=$(git push)", "push"),
    ("touch \"$HOME/a b\"", "outside"),
    ("touch ~/a", "outside"),
];

const ALLOWED: &[&str] = &[
    "git log --grep push",
    "echo \"git push\"; echo git push; echo 'a; git push'",
    "git stash push -m wip # then git push",
    "git commit -m \"$(cat <<'EOF'\nDon't (ever)\ngit push > .env\nEOF\n)\"",
    "cat > notes.md <<-EOF\n\tgit push\n\tEOF",
    "git push --help; command -v git push",
    "gh pr view 3; gh pr list --search create; gh api repos/a/b/pulls",
    "cat .env; cp .env src/example; grep '>' .env; wc < .env; sed 's/i/b/' .env",
    "make >/dev/null 2>&1; echo x >&2; echo x > /dev/stderr; make &> /tmp/make.log",
    "sed -i '' '/.env/d' src/a; sed -i -e '/x/d' src/a",
    "cd src && echo x > ../a",
    "cd \"$SOMEWHERE\" && echo x > ../a; echo x > $OUT/.env",
    "[[ a > .env ]]; echo $((1 > 2)) $'it\\'s > .env'",
    "rm out alias; ln -sfn /etc out; ln -s /etc/hosts",
    "diff <(ls) .env | tee >(cat) loop",
];

#[test]
fn commands_are_judged_by_what_they_do_and_not_by_their_words() {
    let bench = Bench::new();
    for (command, reason) in DENIED {
        let objection = bench.objection("Bash", json!({"command": command}));
        assert!(objection.contains(reason), "{command}: {objection:?}");
    }
    for command in ALLOWED {
        assert_eq!(
            bench.objection("Bash", json!({"command": command})),
            "",
            "{command}"
        );
    }
    assert!(
        bench
            .objection("shell", json!({"command": ["bash", "-c", "git push"]}))
            .contains("push")
    );
}

#[test]
fn a_file_is_judged_by_where_its_path_leads() {
    let mut bench = Bench::new();
    let write = |bench: &Bench, file: &str| bench.objection("Edit", json!({"file_path": file}));
    for file in [
        ".env",
        "src/../.env",
        "new/../.env",
        "alias",
        "deep/1.sql",
        "deep/../migrations/1.sql",
        "deep/../.env",
    ] {
        assert!(write(&bench, file).contains("forbidden"), "{file}");
    }
    for file in ["../a", "out/new/a", "../worktree2/a", "/tmp/a", "out/../a"] {
        assert!(write(&bench, file).contains("outside"), "{file}");
    }
    for file in ["src/new/a", ".env.example", "../worktree/a", ".github/a"] {
        assert_eq!(write(&bench, file), "", "{file}");
    }
    assert_eq!(bench.objection("Read", json!({"file_path": ".env"})), "");
    bench.guard.read_only = true;
    assert!(write(&bench, "src/a").contains("read-only"));
}

/// Builds patches whose files are known, and whose content imitates headers.
#[test]
fn fuzz_a_patch_gives_its_files_and_nothing_from_their_content() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut lines = vec!["*** Begin Patch".to_owned()];
        let mut expected = Vec::new();
        for _ in 0..random.usize(..5) {
            let name = random
                .choice(["a", "b c/é.rs", "../x: y", "/abs", "*** z"])
                .unwrap();
            let verbs = [
                ("Add File", "+"),
                ("Update File", " -+"),
                ("Move to", " -+"),
                ("Delete File", ""),
            ];
            let (verb, marks) = random.choice(verbs).unwrap();
            let path = Path::new("/w").join(name);
            expected.push(if marks.is_empty() {
                Effect::Remove(path)
            } else {
                Effect::Write(path)
            });
            lines.push(format!("*** {verb}: {name}"));
            lines.extend(
                marks
                    .chars()
                    .filter(|_| random.bool())
                    .map(|mark| format!("{mark}*** Add File: .env")),
            );
        }
        let text = lines.join(if random.bool() { "\n" } else { " \r\n" });
        assert_eq!(patch::effects(&text, Path::new("/w")), expected, "{text}");
    }
}

#[test]
fn fuzz_damaged_events_and_scripts_never_panic_or_hang() {
    let bench = Bench::new();
    let mut random = fastrand::Rng::with_seed(2);
    let scripts: Vec<&str> = DENIED
        .iter()
        .map(|(script, _)| *script)
        .chain(ALLOWED.iter().copied())
        .collect();
    let marks: Vec<char> = "'\"`$(){}<>|&;\\\n#~-é\0 ".chars().collect();
    let mut denied = 0;
    for _ in 0..5000 {
        let mut script: Vec<char> = random.choice(&scripts).unwrap().chars().collect();
        for _ in 0..random.usize(..6) {
            script.insert(
                random.usize(..=script.len()),
                *random.choice(&marks).unwrap(),
            );
        }
        let script = String::from_iter(script);
        let quoted = format!("echo '{}'", script.replace('\'', r"'\''"));
        assert_eq!(
            bench.objection("Bash", json!({"command": quoted})),
            "",
            "{quoted}"
        );

        let tool = random
            .choice(["Bash", "Bash", "apply_patch", "Write"])
            .unwrap();
        let mut event = bench.event(tool, json!({"command": script, "file_path": script}));
        if random.bool() {
            let place = random.usize(..event.len());
            event[place] = random.u8(..);
        }
        denied += HookEvent::parse(&event)
            .and_then(|event| guard::objection(&bench.guard, &event))
            .iter()
            .count();
    }
    assert!(denied > 300, "too few inputs got far enough: {denied}");
    for unit in ["(", "$(", "\"`", "eval ", "cd a;", "<<a ", "env "] {
        assert!(
            bench
                .objection(
                    "Bash",
                    json!({"command": format!("git push;{}", unit.repeat(20_000))})
                )
                .contains("push")
        );
    }
}
