//! Seeded mutations of the examples. `GALLEY_FUZZ_ROUNDS` makes the run longer.

use fastrand::Rng;
use galley_config::*;
use galley_contract::*;

use crate::{example, parse, utf16, validate};

const PIECES: &[&str] = &[
    "\n",
    "\r",
    "\t",
    "  ",
    ": ",
    "- ",
    "? ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "'",
    "\"",
    "\\",
    "#",
    "|",
    ">",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "!!str ",
    "\n---\n",
    "~",
    "''",
    "..",
    "/",
    "**",
    "é",
    "İ",
    "\u{a0}",
    "\u{feff}",
    "\u{85}",
    "\x1b",
    "\0",
    "-1",
    "1e999",
    "0.5",
    "99999999999",
    "\nstatus:",
    "\nversion: ",
    "\nglm_api_key: ",
];

fn mutate(rng: &mut Rng, seed: &str) -> Vec<u8> {
    let mut lines: Vec<String> = seed
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(str::to_owned)
        .collect();
    for _ in 0..rng.usize(1..4) {
        let index = rng.usize(..lines.len());
        let other = rng.usize(..lines.len());
        let piece = PIECES[rng.usize(..PIECES.len())];
        let donor = lines[other].clone();
        let line = &mut lines[index];
        let at = line.floor_char_boundary(rng.usize(..=line.len()));
        let value = line.find(": ").map_or(at, |colon| colon + 2);
        match rng.u8(..6) {
            0 => line.insert_str(at, piece),
            1 => line.truncate(at),
            2 => line.replace_range(value.., piece),
            3 => line.replace_range(value.., donor.rsplit(": ").next().unwrap()),
            4 => line.insert_str(value, piece),
            _ => *line = donor,
        }
    }
    let text = lines.join("\n");
    let mut bytes = if rng.u8(..10) == 0 {
        utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)
    } else {
        text.into_bytes()
    };
    if rng.u8(..10) == 0 && !bytes.is_empty() {
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
    }
    bytes
}

/// Whether the file was valid.
fn check<T: Format>(bytes: &[u8]) -> bool {
    let document = parse::<T>(bytes);
    let shown = bytes.escape_ascii();
    assert!(
        document.value.is_some() || !document.report.is_valid(),
        "{shown}"
    );
    for fault in document
        .report
        .errors
        .iter()
        .chain(&document.report.warnings)
    {
        assert!(
            fault.source.get(fault.span.clone()).is_some() && !fault.fix.is_empty(),
            "{fault:?} in {shown}"
        );
        assert!(!fault.message.contains(char::is_control), "{fault:?}");
        // That fix is only given when serde refuses what the schema let through.
        assert!(
            !fault.fix.contains("compare the file"),
            "{fault:?} in {shown}"
        );
    }
    document.report.is_valid()
}

#[test]
fn no_mutation_panics_or_goes_unexplained() {
    let rounds = std::env::var("GALLEY_FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let seeds = [
        "afk-task.yaml",
        "reviewers.task.yaml",
        "quality-default.yaml",
        "environment-local.yaml",
        "daemon.yaml",
    ]
    .map(example);
    let mut accepted = 0;
    for round in 0..rounds {
        let mut rng = Rng::with_seed(round);
        let [full, reviewers, quality, environment, daemon] =
            seeds.each_ref().map(|seed| mutate(&mut rng, seed));
        let verdicts = [
            check::<Quality>(&quality),
            check::<Environment>(&environment),
            check::<DaemonConfig>(&daemon),
        ];
        accepted += verdicts.into_iter().filter(|valid| *valid).count() as u64;
        for task in [full, reviewers] {
            check::<Task>(&task);
            validate(&task);
            if let Some(edited) = with_status(&task, Status::Running) {
                assert_eq!(
                    parse::<Task>(&edited).finish().ok(),
                    parse::<Task>(&task).finish().ok(),
                    "{}",
                    task.escape_ascii()
                );
                assert!(
                    with_status(&edited, Status::Running).is_none(),
                    "{}",
                    task.escape_ascii()
                );
            }
        }
    }
    assert!(
        accepted > rounds / 10 && accepted < rounds * 2,
        "{accepted}: the mutations are too wild or too tame"
    );
}
