//! Listing what git ignores in a worktree.

use galley_vcs::{Pool, Worktree};

use crate::{isolated, names};

#[test]
fn the_list_is_the_same_when_git_reads_every_folder() {
    isolated(|fixture| {
        fixture.commit(&[
            (".gitignore", "build/\n*.log\nlink\n"),
            ("src/a", ""),
            ("src/deep/b", ""),
            ("src/leaf/c", ""),
        ]);
        fixture.scratch.sh("mkdir build; touch build/tracked.log
            git add -f build; git commit -qm Force");
        let folders = [
            ".",
            "src",
            "src/deep",
            "src/leaf",
            "build",
            "new",
            "src/new/er",
        ];
        let steps = [
            "touch x.log",
            "touch plain",
            "mkdir -p build/in; touch build/in/x",
            "mkdir -p logs; touch logs/y.log",
            "mkdir -p env; echo '*' > env/.gitignore",
            "mkdir -p empty",
            "ln -sfn . link",
            "git init -q nested; touch nested/z.log",
            "[ ! -f c ] || { rm c; mkdir c; touch c/z.log; }",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        let mut listed = 0;
        for number in 0..25 {
            let worktree = fixture.worktree(&format!("t{number}"));
            let mut script = String::new();
            for _ in 0..random.usize(1..8) {
                let folder = random.choice(folders).unwrap();
                let step = random.choice(steps).unwrap();
                script += &format!("(mkdir -p {folder}; cd {folder}; {step})\n");
            }
            fixture.sh(&worktree, &script);
            let narrowed = worktree.ignored_entries().unwrap();
            // These are too many to name to git, and it does not ignore them.
            fixture.sh(&worktree, "touch $(seq 101)");
            assert_eq!(narrowed, worktree.ignored_entries().unwrap(), "{script}");
            listed += narrowed.len();
        }
        assert!(listed > 25, "{listed}");
    });
}

#[test]
fn a_name_is_no_pattern_and_a_folder_may_replace_a_file() {
    isolated(|fixture| {
        fixture.commit(&[(".gitignore", "*.log\n")]);
        let worktree = fixture.worktree("one");
        let script = "touch ':!*.log'; rm old.txt; mkdir old.txt; touch old.txt/a old.txt/b.log";
        fixture.sh(&worktree, script);
        let ignored = worktree.ignored_entries().unwrap();
        assert_eq!(names(&ignored), [":!*.log", "old.txt/b.log"]);
    });
}

#[test]
fn git_is_not_asked_about_a_worktree_with_nothing_untracked() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        fixture.attempt(&mut worktree, "mkdir new; touch new/file");
        fixture.repo.take_timings();
        assert!(worktree.ignored_entries().unwrap().is_empty());
        assert!(fixture.repo.take_timings().is_empty());
    });
}

#[test]
fn a_folder_that_came_from_the_pool_is_listed() {
    isolated(|fixture| {
        fixture.commit(&[("app/main", "")]);
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        let keep = ["app/build".parse().unwrap()];
        let first = fixture.worktree("one");
        fixture.sh(&first, "mkdir app/build; touch app/build/x");
        first.release(Some(&keep)).unwrap();
        pool.put(&fixture.repo, &fixture.run_folder("one")).unwrap();
        fs_err::create_dir_all(fixture.run_folder("two")).unwrap();
        pool.take(&fixture.repo, &fixture.run_folder("two"), &keep)
            .unwrap();
        let second = Worktree::create(&fixture.repo, fixture.site("two"), &fixture.start());
        let ignored = second.unwrap().ignored_entries().unwrap();
        assert_eq!(names(&ignored), ["app/build"]);
    });
}
