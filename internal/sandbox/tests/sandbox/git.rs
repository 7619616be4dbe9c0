//! The private git folder.

use crate::site::{Site, full_site, run_in, sites, sites_with};

fn fingerprint(site: &Site) -> String {
    let script = "find . ~ -type f | sort | xargs cksum";
    site.scratch.sh(script)
}

#[test]
fn git_works_and_the_repository_stays_byte_for_byte() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        for site in sites_with(&[format]) {
            site.scratch.git(&["branch", "mine"]);
            site.scratch.git(&["config", "commit.gpgsign", "true"]);
            site.scratch.git(&["config", "user.name", "Of Repository"]);
            let before = fingerprint(&site);
            let sandbox = site.start();
            let mut script = String::new();
            if !site.backend.has_mounts() {
                let private = sandbox.private_git().unwrap().display();
                script = format!("export GIT_DIR={private}; ");
            }
            script += &format!(
                "echo a > a && git add a && git commit -qm wip && echo b > a && git stash -q &&
                 git status --short --branch && git log --format=%s mine..
                 git log -1 --format=%an
                 {{ git branch -D mine; git config user.name Other; git gc --prune=now; }} >&2
                 rm -rf {}/.git/{{objects,refs,config,hooks}}",
                site.scratch.repo.display()
            );
            assert_eq!(run_in(&sandbox, &script), "## task\nwip\nOf Repository");
            assert_eq!(fingerprint(&site), before);
        }
    }
}

#[test]
fn git_reads_with_no_variable_set() {
    for site in sites() {
        let seen =
            site.run("echo more >> README.md; git status --short; git rev-list --count HEAD");
        assert_eq!(seen, "M README.md\n1");
    }
}

#[test]
fn a_main_checkout_can_be_read_but_not_committed_to() {
    let Some(mut site) = full_site() else { return };
    site.spec.worktree = site.scratch.repo.clone();
    let git = site.spec.git.as_mut().unwrap();
    git.own = git.common.clone();
    let seen = site.run("git commit -q --allow-empty -m no; git rev-list --count HEAD");
    assert_eq!(seen, "1");
}

#[test]
fn the_link_to_the_repository_cannot_be_changed() {
    let Some(site) = full_site() else { return };
    let seen = site.run("echo x > .git; mv .git other; rm .git; git branch --show-current");
    assert_eq!(seen, "task");
}
