//! "No" and "git failed" are different values.

use std::path::PathBuf;

use galley_contract::{CommitId, ErrorKind};
use galley_process::ProcessScope;
use galley_vcs::Repo;

use crate::{Fixture, failure, isolated};

const ABSENT: &str = "1111111111111111111111111111111111111111";

fn object_file(fixture: &Fixture, id: &str) -> PathBuf {
    fixture
        .scratch
        .repo
        .join(".git/objects")
        .join(&id[..2])
        .join(&id[2..])
}

fn unrelated_commit(fixture: &Fixture) -> CommitId {
    fixture
        .scratch
        .git(&["commit-tree", "-m", "Apart", "HEAD^{tree}"])
        .parse()
        .unwrap()
}

#[test]
fn a_sound_repository_answers_yes_and_no() {
    isolated(|fixture| {
        let repo = &fixture.repo;
        let old = fixture.head();
        let new = fixture.commit(&[("a", "a")]);
        assert_eq!(repo.resolve("main").unwrap(), Some(new.clone()));
        for name in [
            "nope",
            ABSENT,
            "HEAD~9",
            "main@{99}",
            "^main",
            "HEAD^{tree}",
            "-x",
            "a\0",
        ] {
            assert_eq!(repo.resolve(name).unwrap(), None, "{name}");
        }
        assert!(repo.is_ancestor(&old, &new).unwrap());
        assert!(!repo.is_ancestor(&new, &old).unwrap());
        assert!(!repo.is_ancestor(&ABSENT.parse().unwrap(), &new).unwrap());
        assert_eq!(repo.fork_point(&old, &new).unwrap(), Some(old));
        assert_eq!(
            repo.fork_point(&new, &unrelated_commit(fixture)).unwrap(),
            None
        );
        assert_eq!(
            repo.branch_named("HEAD").unwrap().unwrap(),
            "refs/heads/main"
        );
        assert_eq!(repo.branch_named(new.as_str()).unwrap(), None);
        assert!(repo.is_branch_name("agent/a").unwrap());
        assert!(!repo.is_branch_name("a..b").unwrap());
        assert_eq!(repo.user().unwrap().unwrap(), "Test");
        assert_eq!(repo.setting("galley.unset").unwrap(), None);
        let objects = repo.objects().unwrap();
        assert!(objects.contains_tree(&fixture.tree_of(&new)).unwrap());
        assert!(!objects.contains_tree(&ABSENT.parse().unwrap()).unwrap());
    });
}

#[test]
fn a_git_that_crashes_or_fails_never_says_no() {
    isolated(|fixture| {
        let repo = &fixture.repo;
        let head = fixture.head();
        let git = PathBuf::from(std::env::var_os("OUT").unwrap()).join("git");
        for script in ["kill -KILL $$", "echo fatal: out of memory >&2; exit 128"] {
            fixture.scratch.script(&git, script);
            assert!(repo.resolve("main").is_err());
            assert!(repo.branch_named("main").is_err());
            assert!(repo.is_branch_name("v1.0").is_err());
            let other = ABSENT.parse().unwrap();
            assert!(repo.is_ancestor(&other, &head).is_err());
            assert!(repo.fork_point(&other, &head).is_err());
            assert!(repo.branch_tip("absent").is_err());
            assert!(repo.setting("user.name").is_err());
            assert!(repo.remote_url("origin").is_err());
            assert!(repo.fetch("refs/heads/main").is_err());
            assert!(repo.check_branch_free("main").is_err());
            assert!(
                repo.objects()
                    .unwrap()
                    .contains_tree(&ABSENT.parse().unwrap())
                    .is_err()
            );
            let discovered = Repo::discover(repo.root(), &ProcessScope::new());
            assert_ne!(failure(discovered).kind(), ErrorKind::NotFound);
        }
    });
}

#[test]
fn a_damaged_ref_is_not_an_absent_branch() {
    isolated(|fixture| {
        for content in ["", "junk\n", ABSENT] {
            fixture.scratch.write(".git/refs/heads/bad", content);
            let error = failure(fixture.repo.branch_tip("bad"));
            assert_eq!(error.kind(), ErrorKind::NeedsUser);
            assert!(error.hints()[0].contains("git fsck"), "{error}");
        }
    });
}

#[test]
fn damaged_objects_are_not_absent_ones() {
    isolated(|fixture| {
        let repo = &fixture.repo;
        let oldest = fixture.head();
        let lost = fixture.commit(&[("a", "a")]);
        fixture.commit(&[("b", "b")]);
        let newest = fixture.commit(&[("c", "c")]);
        fs_err::remove_file(object_file(fixture, lost.as_str())).unwrap();
        assert!(repo.is_ancestor(&oldest, &newest).is_err());
        assert!(repo.is_ancestor(&lost, &newest).is_err());
        assert!(repo.fork_point(&oldest, &newest).is_err());

        let tree = fixture.tree_of(&newest);
        let file = object_file(fixture, tree.as_str());
        fs_err::remove_file(&file).unwrap();
        fs_err::write(&file, "junk").unwrap();
        assert!(repo.objects().unwrap().contains_tree(&tree).is_err());
    });
}

#[test]
fn only_a_folder_with_no_checkout_is_not_found() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        let kind = |folder: &PathBuf| failure(Repo::discover(folder, &ProcessScope::new())).kind();
        assert_eq!(kind(&scratch.out), ErrorKind::NotFound);
        assert_eq!(kind(&scratch.out.join("absent")), ErrorKind::NotFound);
        assert_eq!(kind(&scratch.repo.join(".git")), ErrorKind::NotFound);
        scratch.write(".git/config", "[core\n");
        assert_eq!(kind(&scratch.repo), ErrorKind::NeedsUser);
        assert!(fixture.repo.setting("user.name").is_err());
    });
}

#[test]
fn a_stop_can_be_found_behind_the_shared_error() {
    isolated(|fixture| {
        let stopped = ProcessScope::new().stop_when(|| true);
        let error = failure(Repo::discover(&fixture.scratch.repo, &stopped));
        assert_eq!(error.kind(), ErrorKind::Transient);
        assert!(matches!(
            error.find_source(),
            Some(galley_vcs::Error::Stopped)
        ));
    });
}

#[test]
fn changed_paths_are_those_that_git_lists() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        let tree = |script: &str| {
            let written = scratch.sh(&format!("{script}; git add -A; git write-tree"));
            written.trim().parse::<galley_contract::TreeId>().unwrap()
        };
        let trees = [
            tree("mkdir -p a/b c; touch a/b/x a.b c/y d e f"),
            tree("rm -r c d f; touch c; mkdir d; touch d/z a/b/w; chmod +x e; ln -s e f"),
            tree(
                "rm -r a; git init -q g; git -C g -c user.name=G -c user.email=g@g commit -qm g --allow-empty",
            ),
        ];
        for (from, to) in trees
            .iter()
            .flat_map(|from| trees.iter().map(move |to| (from, to)))
        {
            let by_git =
                scratch.git(&["diff-tree", "-r", "--name-only", from.as_str(), to.as_str()]);
            let changed = fixture.repo.changed_paths(from, to).unwrap();
            assert_eq!(crate::names(&changed).join("\n"), by_git);
        }
    });
}

#[test]
fn a_tree_that_git_has_collected_is_gone_for_a_reader_that_had_its_pack_open() {
    isolated(|fixture| {
        let commit = fixture.commit(&[("dropped", "text\n")]);
        fixture.scratch.git(&["gc", "-q"]);
        let tree = fixture.tree_of(&commit);
        let has_tree = || {
            fixture
                .repo
                .objects()
                .unwrap()
                .contains_tree(&tree)
                .unwrap()
        };
        assert!(has_tree());
        fixture.scratch.sh(
            "git reset -q --hard HEAD^; git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        assert!(!has_tree());
    });
}

#[test]
fn ancestry_is_as_git_tells_it_in_any_history() {
    isolated(|fixture| {
        let mut random = fastrand::Rng::with_seed(7);
        let mut commits = vec![fixture.head()];
        for number in 0..50 {
            let mut command = format!("git commit-tree -m {number} HEAD^{{tree}}");
            for _ in 0..[1, 1, 1, 1, 1, 1, 2][random.usize(..7)] {
                let back = random.usize(..commits.len().min(4));
                command += &format!(" -p {}", commits[commits.len() - 1 - back]);
            }
            commits.push(fixture.scratch.sh(&command).trim().parse().unwrap());
        }
        for _ in 0..150 {
            let [one, other] = [(); 2].map(|()| random.choice(&commits).unwrap());
            let fork = fixture
                .scratch
                .git(&["merge-base", one.as_str(), other.as_str()]);
            let found = fixture.repo.fork_point(one, other).unwrap().unwrap();
            assert_eq!(found.as_str(), fork);
            let is_ancestor = fixture.repo.is_ancestor(one, other).unwrap();
            assert_eq!(is_ancestor, one.as_str() == fork);
        }
    });
}

#[test]
fn head_is_read_however_it_is_stored() {
    isolated(|fixture| {
        let steps = [
            ("git switch -qc one", Some("refs/heads/one")),
            ("git pack-refs --all", Some("refs/heads/one")),
            ("git switch -qc v1.0", Some("refs/heads/v1.0")),
            (
                "git symbolic-ref refs/heads/alias refs/heads/one
                git symbolic-ref HEAD refs/heads/alias",
                Some("refs/heads/one"),
            ),
            ("git switch -q --detach", None),
        ];
        for (number, (step, branch)) in steps.into_iter().enumerate() {
            fixture.commit(&[("a", &number.to_string())]);
            fixture.scratch.sh(step);
            let repo = &fixture.repo;
            assert_eq!(
                repo.resolve("HEAD").unwrap(),
                Some(fixture.head()),
                "{step}"
            );
            assert_eq!(
                repo.branch_named("HEAD").unwrap().as_deref(),
                branch,
                "{step}"
            );
        }
    });
}
