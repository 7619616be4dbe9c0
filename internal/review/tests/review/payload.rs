use galley_contract::*;
use galley_review::*;
use serde_json::json;

use crate::support::*;

fn payload(story: &Story, mode: DiffMode, shown: &[FileDiff], whole: &[FileDiff]) -> DiffPayload {
    story.ledger.payload(
        SUPERVISOR,
        mode,
        shown,
        whole,
        "/diff.patch".into(),
        |file| {
            assert!(
                !file.binary && file.span.end <= MAX_DIFF_BYTES as u64,
                "{} was read",
                file.path
            );
            match file.path.as_bytes() {
                b"latin1.txt" => "\u{fffd}".repeat(file.span.end as usize),
                b"unreadable" => String::new(),
                _ => format!(
                    "{}{}\n",
                    file.path,
                    " ".repeat(file.span.end as usize - file.path.as_bytes().len() - 1)
                ),
            }
        },
    )
}

fn added(files: &[(&str, u64)]) -> Vec<FileDiff> {
    files
        .iter()
        .map(|(name, bytes)| file(name, Change::Added, *bytes))
        .collect()
}

fn omitted(payload: &DiffPayload) -> Vec<String> {
    payload
        .omitted
        .iter()
        .map(|file| format!("{}{}", file.path, if file.must_open { "!" } else { "" }))
        .collect()
}

#[test]
fn whole_files_go_in_smallest_first_and_the_rest_are_named() {
    let mut diff = added(&[
        ("Cargo.lock", 60_000),
        ("go.sum", 100),
        ("huge.txt", 200_000_000),
        ("b.rs", 90_000),
        ("latin1.txt", 50_000),
        ("a.rs", 200),
        ("unreadable", 20),
    ]);
    diff.push(FileDiff {
        binary: true,
        ..file("logo.png", Change::Added, 5_000_000)
    });
    let sent = payload(&Story::new(&[]), DiffMode::Full, &diff, &diff);
    let lines: Vec<_> = sent.text.lines().map(str::trim).collect();
    assert_eq!(
        lines,
        ["Binary file logo.png was added", "a.rs", "b.rs", "go.sum"]
    );
    assert_eq!(
        omitted(&sent),
        ["Cargo.lock", "huge.txt!", "latin1.txt!", "unreadable!"]
    );
}

#[test]
fn the_cap_is_exact() {
    for (bytes, sent) in [(128 * 1024, 128 * 1024), (128 * 1024 + 1, 0)] {
        let diff = added(&[("a", bytes)]);
        assert_eq!(
            payload(&Story::new(&[]), DiffMode::Full, &diff, &diff)
                .text
                .len(),
            sent
        );
    }
}

#[test]
fn an_omitted_file_is_owed_until_it_is_opened() {
    let mut story = Story::new(&[]);
    let whole = added(&[("big1", 1 << 20), ("big2", 1 << 20), ("calc.txt", 100)]);
    let ask = |story: &mut Story, mode, shown, opened: &[&str], catch_up| {
        let request = story.request(payload(story, mode, shown, &whole));
        let verdict = verdict(with(reports([]), "reviewed_files", json!(opened)));
        story.record(&[Answer::new(&request, verdict)], catch_up);
        omitted(&request.diff)
    };
    assert_eq!(
        ask(&mut story, DiffMode::Full, &whole, &["./big1"], false),
        ["big1!", "big2!"]
    );
    story.touch();
    assert_eq!(
        ask(&mut story, DiffMode::Delta, &whole[2..], &[], false),
        ["big2!"]
    );
    assert_eq!(story.decide(), Decision::CatchUp(vec![SUPERVISOR.into()]));
    assert_eq!(
        ask(&mut story, DiffMode::Unchanged, &[], &[], true),
        ["big2!"]
    );
    assert!(matches!(story.decide(), Decision::NeedsPerson(why) if why.contains("big2")));

    let removal = [file("big2", Change::Deleted, 1 << 20)];
    assert_eq!(
        omitted(&payload(&story, DiffMode::Delta, &removal, &whole[2..])),
        ["big2"]
    );
    ask(&mut story, DiffMode::Unchanged, &[], &["big2"], false);
    assert!(story.is_accepted());
}
