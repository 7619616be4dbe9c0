//! A reused worktree cannot be told from a fresh checkout, but for the folders that are kept on
//! purpose.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use galley_testkit::{World, sh};
use serde_json::json;

use crate::world;

const FILES: &[&str] = &[
    "top",
    "run.sh",
    "src/a",
    "src/b",
    "src/deep/c",
    "lib/a",
    "lib/b",
    "notes.crlf",
];

/// What an executor might leave behind. Most of it is invisible to `git status`.
const MISCHIEF: &[&str] = &[
    "echo $n >> $p",
    "rm -f $p",
    "chmod 600 $p",
    "chmod 700 $(dirname $p)",
    "ln $p $OUT/link-$n",
    "cp -p $p $OUT/old; tr a-z A-Z < $OUT/old > $p; touch -r $OUT/old $p",
    "printf 'one\\n' > notes.crlf",
    "mv src swap; mv lib src; mv swap lib",
    "rm -rf src/deep; ln -s ../lib src/deep",
    "mkdir -p empty/$n src/empty",
    "echo $n > $p.log",
    "mkdir -p cache/$n; echo $n > cache/$n/x; chmod 555 cache/$n",
    "mkfifo src/pipe.log",
    "git init -q src",
    "echo '* eol=crlf' > src/.gitattributes",
    "git update-index --assume-unchanged $p",
    "git update-index --skip-worktree $p",
    "git sparse-checkout set lib",
    "git config extensions.worktreeConfig true; git config --worktree alias.mine status",
    "git bisect start",
];

/// What may happen to the repository between two tasks. The seeds take them in turn.
const MEANWHILE: &[&str] = &[
    "true",
    "true",
    "true",
    "echo $n >> $p; git commit -am edit",
    "git rm $p; git commit -m remove",
    "git update-index --chmod=+x $p; git commit -m mode; git reset --hard",
    "echo 'lib/* eol=crlf' >> .gitattributes; git commit -am attributes",
    "git config core.autocrlf true",
    "echo 'src/* eol=crlf' > .git/info/attributes",
];

fn script(random: &mut Rng, operations: &[&str], length: usize) -> String {
    let line = |_| {
        format!(
            "p={} n={}; {}\n",
            FILES[random.usize(..FILES.len())],
            random.u16(..),
            operations[random.usize(..operations.len())]
        )
    };
    format!(
        "set +e; exec > /dev/null 2>&1\n{}true",
        (0..length).map(line).collect::<String>()
    )
}

fn project() -> World {
    let world = world();
    let mut files: Vec<(&str, &str)> = FILES.iter().map(|name| (*name, "one\n")).collect();
    files.extend([
        ("untouched", "x"),
        (".gitignore", "*.log\ncache\ntarget\n"),
        (".gitattributes", "*.crlf eol=crlf\n"),
    ]);
    world.commit(&files);
    world.hook("post-checkout", r#"echo "$1 $3" >> hook.log"#);
    world
}

/// Every entry's mode, number of links and content, and what git says of the worktree.
fn describe(world: &World, top: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut waiting = vec![top.to_owned()];
    while let Some(path) = waiting.pop() {
        let entry = path.symlink_metadata().unwrap();
        if entry.is_dir() {
            waiting.extend(
                path.read_dir()
                    .unwrap()
                    .map(|it| it.unwrap().path())
                    .filter(|it| *it != top.join(".git")),
            );
        }
        let content = entry
            .is_file()
            .then(|| (entry.nlink(), fs::read_to_string(&path).unwrap()));
        found.insert(
            path.strip_prefix(top).unwrap().to_owned(),
            format!("{:o} {content:?}", entry.mode()),
        );
    }
    for question in [
        "ls-files -v -s",
        "status --porcelain --ignored",
        "config --list",
        "for-each-ref refs/bisect",
    ] {
        found.insert(
            format!("git {question}").into(),
            world.git_in(top, &question.split(' ').collect::<Vec<_>>()),
        );
    }
    found
}

/// Runs a task, and shows `look` the worktree as its executor finds it.
fn with_next_worktree<T>(world: &World, id: &str, look: impl FnOnce(&Path) -> T) -> T {
    let executor = sh(&format!(
        "pwd > $OUT/{id}; until [ -e $OUT/{id}.go ]; do sleep .02; done; echo x > {id}"
    ));
    world.drop_task(&world.task(id).executor([executor]));
    let daemon = world.start_daemon(&["--once"]);
    let seen = look(Path::new(&world.wait_for(id)));
    world.write(world.out.join(format!("{id}.go")), "");
    daemon.wait().exits(0);
    seen
}

fn idle(world: &World) -> usize {
    world
        .root
        .join("pool")
        .read_dir()
        .map_or(0, Iterator::count)
}

/// Says whether a file that nothing touched was really carried over.
fn play(seed: u64) -> bool {
    eprintln!("seed {seed}");
    let world = project();
    let mut random = Rng::with_seed(seed);
    let first = format!(
        "cp -p untouched $OUT; {}; echo x > progress",
        script(&mut random, MISCHIEF, 6)
    );
    assert_eq!(
        world.run_task(&world.task("first").executor([first]))["status"],
        "accepted"
    );
    assert_eq!(idle(&world), 1);
    world.sh(&script(
        &mut random,
        &[MEANWHILE[seed as usize % MEANWHILE.len()]],
        1,
    ));

    let fresh = world.dir.join("fresh");
    world.git(&["worktree", "add", "-q", "--detach", fresh.to_str().unwrap()]);
    with_next_worktree(&world, "second", |reused| {
        assert_eq!(describe(&world, reused), describe(&world, &fresh));
        let written = |folder: &Path| {
            folder
                .join("untouched")
                .metadata()
                .unwrap()
                .modified()
                .unwrap()
        };
        written(reused) == written(&world.out)
    })
}

/// Set `GALLEY_TEST_SEEDS` for a longer search.
#[test]
fn a_reused_worktree_is_the_same_as_one_that_git_has_just_made() {
    let seeds = std::env::var("GALLEY_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    assert!(
        (0..seeds).filter(|&seed| play(seed)).count() > 0,
        "no worktree was reused"
    );
}

#[test]
fn a_kept_folder_stays_at_the_same_path_for_as_long_as_it_is_ignored_and_wanted() {
    let world = project();
    let keep = |folders| world.profile("environment", &json!({"worktree": {"keep": folders}}));
    let build = |top: &Path| {
        let was_warm = top.join("target/built").exists();
        assert!(!top.join("cache").exists() && !top.join("target/secret").exists());
        ["target/built", "cache/x"]
            .iter()
            .for_each(|name| drop(world.write(top.join(name), "")));
        (top.to_owned(), was_warm)
    };
    keep(json!(["target"]));
    world.run_task(
        &world
            .task("input")
            .input_file("target/secret", "for this task alone", false),
    );
    let (path, _) = with_next_worktree(&world, "a", build);
    assert_eq!(with_next_worktree(&world, "b", build), (path, true));

    keep(json!(["other"]));
    assert!(!with_next_worktree(&world, "c", |top| top
        .join("target")
        .exists()));
    keep(json!(["target"]));
    with_next_worktree(&world, "d", build);
    world.commit(&[(".gitignore", "*.log\n")]);
    assert!(!with_next_worktree(&world, "e", |top| top
        .join("target")
        .exists()));
}

#[test]
fn the_pool_is_bounded_and_gc_empties_it_of_galleys_own() {
    let world = world();
    let together = r#"touch "$OUT/$GALLEY_TASK_ID.here"
        until [ "$(ls "$OUT"/*.here | wc -l)" -eq 6 ]; do sleep .02; done; echo x > x"#;
    (0..6).for_each(|number| {
        world.drop_task(&world.task(&format!("t{number}")).executor([together]))
    });
    world
        .galley(&["daemon", "run", "--once", "--max-concurrent-tasks", "6"])
        .exits(0);
    assert_eq!(idle(&world), 4);

    let users = world.write(world.root.join("pool/mine/notes"), "not Galley's");
    assert_eq!(
        world
            .galley(&["gc", "--dry-run", "-o", "json"])
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .len(),
        4
    );
    assert_eq!(idle(&world), 5);
    world.galley(&["gc"]).exits(0);
    assert!(idle(&world) == 1 && users.exists());
}
