//! Listing a task file, editing its status and finding its paths.

use std::path::Path;

use galley_config::*;
use galley_contract::*;

use crate::utf16;

#[test]
fn only_the_status_value_changes() {
    for (before, after) in [
        (
            "# é\r\nstatus:   draft # keep\r\npr:\r\n  status: open\r\n",
            "# é\r\nstatus:   failed # keep\r\npr:\r\n  status: open\r\n",
        ),
        (
            "\u{feff}goal: |\n  status: a\nStatus: \"queued\"",
            "\u{feff}goal: |\n  status: a\nStatus: \"failed\"",
        ),
        (
            "{\"status\": '', \"goal\": 1}",
            "{\"status\": 'failed', \"goal\": 1}",
        ),
        ("status:\ngoal: g\n", "status: failed\ngoal: g\n"),
        (
            "status: # later\ngoal: g\n",
            "status: failed # later\ngoal: g\n",
        ),
        ("status: ~\n", "status: failed\n"),
        ("status:\n  draft\n", "status:\n  failed\n"),
    ] {
        assert_eq!(
            with_status(before.as_bytes(), Status::Failed).map(String::from_utf8),
            Some(Ok(after.into()))
        );
        let marked = |text: &str| format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(
                with_status(&utf16(&marked(before), unit), Status::Failed),
                Some(utf16(&marked(after), unit))
            );
        }
    }
}

#[test]
fn a_file_with_no_status_of_its_own_is_left_alone() {
    for text in [
        &b"goal: g\npr: {status: open}"[..],
        b"status: failed",
        &utf16("status: draft", u16::to_le_bytes),
        b"status: draft\ngoal: [unclosed",
        b"status: draft\ngoal: caf\xe9",
        b"goal: &g draft\nstatus: *g",
        b"status: &s\ngoal: g",
        b"status: &s draft\ngoal: *s",
        b"x-a: &a {status: draft}\n<<: *a",
        b"status: |\n  draft\n",
    ] {
        assert_eq!(
            with_status(text, Status::Failed),
            None,
            "{}",
            text.escape_ascii()
        );
    }
}

#[test]
fn any_file_can_be_listed() {
    let folder = tempfile::tempdir().unwrap();
    let peek = |text: &str| {
        let path = folder.path().join("from name.task.yaml");
        std::fs::write(&path, text).unwrap();
        peek_task(&path)
    };
    let full = peek(
        "ID: 007\ngoal: g\ntypo: 1\nstatus: Merged\nscope: {cwd: /a}\npr: {url: u, status: ''}",
    );
    assert_eq!(
        full,
        TaskPeek {
            depends_on: Vec::new(),
            id: "007".parse().unwrap(),
            goal: "g".into(),
            cwd: Some("/a".into()),
            tags: Vec::new(),
            status: Some(Status::Merged),
            pr_url: Some("u".into()),
            pr_status: None
        }
    );
    for broken in ["goal: [unclosed", "id: not valid", "", "- a"] {
        assert_eq!(peek(broken).id.as_str(), "from-name");
    }
    assert_eq!(
        peek_task(&folder.path().join("gone.yml")).id.as_str(),
        "gone"
    );
}

#[test]
fn paths_expand_from_home_or_the_files_folder() {
    let from = Some(Path::new("/tasks"));
    let text = |path, from| expand_path(path, from).map(|path| path.display().to_string());
    assert_eq!(text(r".\specs\a.md", from).unwrap(), "/tasks/specs/a.md");
    assert_eq!(text("../app/", from).unwrap(), "/tasks/../app");
    assert_eq!(text("/srv/./app//", None).unwrap(), "/srv/app");
    assert_eq!(
        expand_path("~/code", from).ok(),
        std::env::home_dir().map(|home| home.join("code"))
    );
    assert!(text("app", None).unwrap_err().contains("relative"));
    assert!(text(r"C:\code", from).unwrap_err().contains("Windows"));
}
