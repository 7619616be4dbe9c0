use galley_contract::SUPERVISOR;
use serde_json::json;

use crate::support::*;

fn place(story: &Story) -> String {
    story.first().place().unwrap()
}

/// Watched lines are unique, so the oracle finds each by reading the files.
fn locate(files: &Files, text: &str) -> (String, usize) {
    let at = |(name, lines): (&String, &Vec<String>)| {
        Some((name.clone(), lines.iter().position(|l| l == text)? + 1))
    };
    files.iter().find_map(at).unwrap()
}

#[test]
fn a_finding_on_an_untouched_line_keeps_its_id_and_its_line() {
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let watched: Vec<String> = (0..4)
            .map(|n| format!("let watched_value_{n} = compute();"))
            .collect();
        let filler = |rng: &mut fastrand::Rng| match rng.u8(0..4) {
            0 => "}".to_owned(),
            1 => String::new(),
            _ => format!("ordinary_statement({});", rng.u8(0..30)),
        };
        let mut lines: Vec<String> = (0..25)
            .map(|_| filler(&mut rng))
            .chain(watched.clone())
            .collect();
        rng.shuffle(&mut lines);
        let mut story = Story::new(&[]);
        story.submit(
            [
                ("a".to_owned(), lines.split_off(15)),
                ("b".to_owned(), lines),
            ]
            .into(),
            None,
        );

        for step in 0..8 {
            let mut files = story.files();
            let reported = watched.iter().enumerate().map(|(n, text)| {
                let (file, line) = locate(&files, text);
                let title = format!("Fault {n}");
                json!({"file": file, "line": line, "severity": "high", "title": title})
            });
            story.round([(SUPERVISOR, reports(reported))]);
            assert_eq!(
                story.ledger.findings().len(),
                watched.len(),
                "seed {seed}, step {step}"
            );

            for _ in 0..rng.usize(1..5) {
                let names: Vec<String> = files.keys().cloned().collect();
                let lines = files.get_mut(rng.choice(&names).unwrap()).unwrap();
                let start = rng.usize(0..=lines.len());
                let mut block: Vec<String> = lines
                    .drain(start..lines.len().min(start + rng.usize(0..7)))
                    .collect();
                let (target, at) = if rng.bool() {
                    block.retain(|line| watched.contains(line));
                    (0..rng.usize(0..6))
                        .for_each(|_| block.insert(rng.usize(0..=block.len()), filler(&mut rng)));
                    (lines, start)
                } else {
                    let name = if rng.u8(0..4) == 0 {
                        format!("new{step}")
                    } else {
                        rng.choice(names).unwrap()
                    };
                    let target = files.entry(name).or_default();
                    let at = rng.usize(0..=target.len());
                    (target, at)
                };
                target.splice(at..at, block);
            }
            let from = rng.choice(story.files().into_keys()).unwrap();
            let to = format!("renamed{step}");
            let how = rng.u8(0..6);
            if how < 3 {
                let lines = files.remove(&from).unwrap();
                files.insert(to.clone(), lines);
            }
            match how {
                0 => story.submit(files.clone(), Some((&from, &to))),
                1 | 3 => {
                    story.switch_to(files.clone());
                    story
                        .ledger
                        .carry_by_search(&story.subject.tree, &story.changed, &story.trees);
                }
                _ => story.submit(files.clone(), None),
            }
            for (finding, text) in story.ledger.findings().iter().zip(&watched) {
                let (file, line) = locate(&files, text);
                assert_eq!(
                    finding.place(),
                    Some(format!("{file}:{line}")),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}

#[test]
fn a_rewritten_line_keeps_its_hunk_and_does_not_jump_to_an_old_twin() {
    let mut story = Story::new(&[]);
    story.edit(|lines| lines[4] = lines[29].clone());
    story.supervise(reports([report(30, BUG, "high")]));
    story.edit(|lines| {
        lines[29] = "guarded".into();
        lines.insert(0, "header".into());
    });
    assert_eq!(
        (place(&story).as_str(), story.states()),
        ("calc.txt:31", vec!["open"])
    );
}

#[test]
fn a_common_line_moves_only_with_its_neighbours() {
    let mut story = Story::new(&[]);
    story.edit(|lines| lines[29] = "}".into());
    story.supervise(reports([report(30, BUG, "high")]));
    let mut files = story.files();
    let block: Vec<_> = files
        .get_mut("calc.txt")
        .unwrap()
        .drain(27..32)
        .map(|line| format!("    {line}"))
        .collect();
    files.insert("a.txt".into(), vec!["}".into()]);
    story.submit(files.clone(), None);
    assert_eq!(place(&story), "calc.txt:28");
    files.insert("moved.txt".into(), block);
    story.submit(files, None);
    assert_eq!(place(&story), "moved.txt:3");
}

#[test]
fn a_finding_outlives_its_file_and_never_points_past_the_end() {
    let mut story = Story::with_bug("high");
    story.submit(Files::new(), None);
    assert_eq!(
        (place(&story).as_str(), story.states()),
        ("calc.txt:30", vec!["open"])
    );
    story.submit([("calc.txt".to_owned(), numbered(60))].into(), None);
    assert_eq!(place(&story), "calc.txt:30");
    story.edit(|lines| lines.truncate(10));
    assert_eq!(place(&story), "calc.txt:10");
}
