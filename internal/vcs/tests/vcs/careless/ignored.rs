//! The ignored files that the executor wrote are named and saved.

use galley_vcs::Tool;

use super::run_tool;
use crate::{isolated, names, read};

const RULES: &str = "lib/\n*.log\nbuild/\nnode_modules/\ndata/\n*.gen\n";

#[test]
fn only_the_executors_ignored_files_outside_dependencies_and_builds_are_named() {
    isolated(|fixture| {
        fixture.commit(&[(".gitignore", RULES), ("bin/tool", ""), ("src/main", "")]);
        let mut worktree = fixture.worktree("one");
        run_tool(
            fixture,
            &mut worktree,
            Tool::Setup,
            "touch set-up.log a.gen",
        );
        let submission = fixture.attempt(
            &mut worktree,
            "mkdir -p src/lib build/deep node_modules/dep data/raw env/site
            touch src/lib/util.sh bin/new.gen build/out build/deep/out node_modules/dep/index.js
            echo '*' > env/.gitignore; touch env/pyvenv.cfg env/site/module.py
            echo edit > a.gen; touch data/raw/{1..30} plain forced.log; git add -f forced.log",
        );
        let expected = ["a.gen", "bin/new.gen", "data", "src/lib/util.sh"];
        assert_eq!(names(&submission.ignored), expected);
        assert_eq!(names(&submission.paths), ["forced.log", "plain"]);

        let check = "touch check.log; echo more >> src/lib/util.sh";
        run_tool(fixture, &mut worktree, Tool::Check, check);
        let again = fixture.attempt(&mut worktree, "true");
        assert_eq!(names(&again.ignored), expected);
    });
}

#[test]
fn ignored_files_are_saved_and_never_over_an_earlier_copy() {
    isolated(|fixture| {
        fixture.commit(&[(".gitignore", RULES)]);
        let mut worktree = fixture.worktree("one");
        fixture.attempt(&mut worktree, "mkdir build; touch build/out");
        assert_eq!(worktree.save_ignored().unwrap(), None);

        let script = "mkdir lib; echo one > lib/a; ln -s a lib/link; git init -q data";
        fixture.attempt(&mut worktree, script);
        let first = worktree.save_ignored().unwrap().unwrap();
        worktree.begin_attempt().unwrap();
        fixture.sh(&worktree, "echo two > lib/a");
        let second = worktree.save_ignored().unwrap().unwrap();
        worktree.release(None).unwrap();
        assert_eq!(read(first.join("lib/link")), "one\n");
        assert_eq!(read(second.join("lib/link")), "two\n");
        assert!(second.join("data/.git/HEAD").is_file());
    });
}
