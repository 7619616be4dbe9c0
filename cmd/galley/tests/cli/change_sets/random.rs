//! Random file and git operations over several attempts, against an oracle that shares no code with
//! Galley.

use fastrand::Rng;
use galley_testkit::{accept, revise};

use super::*;

const ATTEMPTS: usize = 3;
const NAMES: &[&str] = &[
    "a",
    "a/b",
    "a/b/c",
    "d",
    "d/e",
    "d/f",
    "plain",
    "moved",
    "two words",
    "-dash",
    ":colon",
    "gl*b",
    "q\"uote",
    "new\nline",
    "x.log",
    "d/y.log",
    "kept.log",
];
const FILE_OPERATIONS: &[&str] = &[
    r#"room "$p"; seq $n $((n + 20)) > "$p""#,
    r#"room "$p"; printf '\0\1\377%s' $n > "$p""#,
    r#"room "$p"; ln -s -- "$q" "$p""#,
    r#"[ -f "$p" ] && [ ! -L "$p" ] && echo $n >> "$p""#,
    r#"[ -f "$p" ] && [ ! -L "$p" ] && : > "$p""#,
    r#"[ -f "$p" ] && [ ! -L "$p" ] && chmod +x -- "$p""#,
    r#"rm -rf -- "$p""#,
    r#"mv -- "$p" "$OUT/moving" && room "$q" && mv -- "$OUT/moving" "$q""#,
    "echo $n >> spec.md",
    "git init -q nested && echo $n > nested/file",
];
const GIT_OPERATIONS: &[&str] = &[
    "git add -A",
    r#"git add -f -- "$p" spec.md"#,
    r#"room x.log; echo $n > x.log; git add -f x.log"#,
    r#"git rm -rf -- "$p""#,
    r#"git rm -r --cached -- "$p""#,
    r#"git mv -- "$p" "$q""#,
    "git add -A; git commit -m work",
    "git commit -a --amend -m amended",
    "git reset",
    "git reset --hard",
    "git reset --soft main",
    "git checkout -b side-$n",
    "git checkout --detach",
    "git clean -fd",
    r#"git update-index --assume-unchanged -- "$p""#,
    r#"git update-index --skip-worktree -- "$p""#,
    r#"rm "$(git rev-parse --git-dir)/index""#,
];

/// `room` clears the way for a file. `keep` copies the files as they are, and lists the index.
const PRELUDE: &str = r#"set +e; export GIT_LITERAL_PATHSPECS=1; exec > /dev/null 2>&1
room() { local up=$1; while [[ $up == */* ]]; do up=${up%/*}
  [ -d "$up" ] && [ ! -L "$up" ] || rm -f -- "$up"; done
  rm -rf -- "$1"; mkdir -p -- "$(dirname -- "$1")"; }
keep() { cp -a . "$OUT/$1"; git ls-files > "$OUT/$1.index"; }"#;

fn executor(random: &mut Rng, attempt: usize) -> String {
    let mut lines = vec![PRELUDE.to_owned(), format!("keep before-{attempt}")];
    for _ in 0..14 {
        let operations = if random.u8(..5) < 3 {
            FILE_OPERATIONS
        } else {
            GIT_OPERATIONS
        };
        let [p, q, operation] =
            [NAMES, NAMES, operations].map(|all| all[random.usize(..all.len())]);
        lines.push(format!("p='{p}' q='{q}' n={}; {operation}", random.u16(..)));
    }
    lines.push(format!(
        "echo {attempt} > progress; keep after-{attempt}; true"
    ));
    lines.join("\n")
}

/// The tree of a copy of the files, made in a repository of its own.
fn oracle(world: &World, copy: &str) -> String {
    world.sh(&format!(
        r#"cd "$OUT/{copy}"; rm -rf .git spec.md check.out nested
           find . -name '*.log' ! -type d | cut -c3- | while read -r log; do
             [ "$log" = kept.log ] || grep -qxF -- "$log" ../{copy}.index || rm -f -- "$log"
           done
           git init -q; git add -Af; git write-tree"#
    ))
}

fn play(seed: u64) {
    eprintln!("seed {seed}");
    let world = crate::world();
    let mut random = Rng::with_seed(seed);
    world.sh(
        "mkdir d; for name in a d/e d/f plain 'two words' kept.log; do seq -f \
         \"$name %g\" 20 > \"$name\"; done
              git add -A; echo '*.log' > .gitignore",
    );
    world.commit(&[]);
    let meddle = "echo reviewer > review.out; echo reviewer >> progress; git add -A || true";
    let task = world
        .task("t")
        .budget(ATTEMPTS as u32)
        .input_file("spec.md", "context\n", false);
    let task = task.executor((0..ATTEMPTS).map(|attempt| executor(&mut random, attempt)));
    let task = task.supervisor([
        revise([]).sh(meddle),
        revise([]),
        revise([]),
        accept().sh(meddle),
        accept(),
    ]);
    let shown = world.run_task(&with_check(
        task,
        "echo check > check.out; rm -f README.md; echo check >> progress",
    ));

    assert_eq!(shown["status"], "accepted", "{shown:#}");
    for (index, attempt) in shown["attempts"].as_array().unwrap().iter().enumerate() {
        assert_eq!(
            attempt["tree"],
            oracle(&world, &format!("after-{index}")),
            "attempt {index}"
        );
        assert_eq!(
            attempt["tree"],
            applied(&world, &shown["base"], attempt),
            "patch {index}"
        );
        if index + 1 < ATTEMPTS {
            assert_eq!(
                attempt["tree"],
                oracle(&world, &format!("before-{}", index + 1)),
                "after review {index}"
            );
        }
    }
    assert_eq!(
        shown["attempts"][ATTEMPTS - 1]["tree"],
        world.git(&["rev-parse", "agent/t^{tree}"])
    );
    assert_eq!(
        world.git(&["rev-parse", "agent/t^"]),
        world.git(&["rev-parse", "main"])
    );
}

/// Set `GALLEY_TEST_SEEDS` for a longer search.
#[test]
fn the_submission_is_always_the_files_on_disk() {
    (0..std::env::var("GALLEY_TEST_SEEDS").map_or(6, |seeds| seeds.parse().unwrap()))
        .for_each(play);
}
