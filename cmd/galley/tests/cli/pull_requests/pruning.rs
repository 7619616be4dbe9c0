//! What `gc --older-than` leaves of a task whose pull request was merged.

use super::Team;

#[test]
fn an_old_merged_task_keeps_only_its_history() {
    let team = Team::new();
    for id in ["merged", "open", "closed"] {
        team.open(&team.task(id));
    }
    team.forge.merge(1);
    team.forge.close(3);
    let before = team.drain_to("merged", "merged");
    let rescued = team.write(team.root.join("runs/merged/rescued/notes"), "Mine");
    let refs = || {
        team.git(&[
            "for-each-ref",
            "--format=%(refname)",
            "refs/heads",
            "refs/galley",
        ])
    };
    let all = refs();
    team.galley(&["task", "rm", "open"]).exits(1);
    for flags in [
        &[][..],
        &["--older-than", "1h"],
        &["--older-than", "0s", "--dry-run"],
    ] {
        team.galley(&[&["gc"], flags].concat()).exits(0);
        assert!(all.lines().all(|name| refs().contains(name)), "{flags:?}");
    }

    let all = refs();
    team.galley(&["gc", "--older-than", "0s"]).exits(0);
    let others: Vec<_> = all
        .lines()
        .filter(|name| !name.contains("merged"))
        .collect();
    assert_eq!(refs(), others.join("\n"));
    assert!(!team.root.join("runs/merged/attempt-1").exists());
    assert!(team.root.join("runs/closed/attempt-1").exists());
    assert!(rescued.exists());
    let after = team.show("merged");
    assert_eq!(after["pruned"], true);
    for key in ["status", "updated_at", "commit"] {
        assert_eq!(after[key], before[key]);
    }
    let again = team.galley(&["gc", "--older-than", "0s"]);
    assert_eq!(again.stdout, "Nothing to reclaim.\n");

    let revise = ["task", "requeue", "merged", "--revision-request", "More"];
    assert!(team.galley(&revise).exits(1).stderr.contains("galley gc"));
    team.open(&team.task("later").set("depends_on", "merged"));
    team.galley(&["task", "rm", "merged", "--force"]).exits(0);
}
