//! Trees in memory, and a stand-in for the engine's side of a round.

use std::collections::BTreeMap;

use galley_contract::*;
use galley_review::*;
use serde_json::{Value, json};

pub const BUG: &str = "Division by zero when the count is zero";

pub fn path(name: &str) -> RepoPath {
    RepoPath::new(name).unwrap()
}

pub fn tree(number: usize) -> TreeId {
    format!("{number:040x}").parse().unwrap()
}

pub fn numbered(count: usize) -> Vec<String> {
    (1..=count)
        .map(|number| format!("statement {number} of the module"))
        .collect()
}

pub type Files = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Trees(pub BTreeMap<TreeId, Files>);

impl Source for Trees {
    fn text(&self, tree: &TreeId, path: &RepoPath) -> Option<String> {
        Some(
            self.0
                .get(tree)?
                .get(&path.to_string())?
                .iter()
                .map(|line| format!("{line}\n"))
                .collect(),
        )
    }
}

/// The hunks between two files, by their longest common subsequence.
fn hunks(old: &[String], new: &[String]) -> Vec<Hunk> {
    let mut common = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            common[i][j] = if old[i] == new[j] {
                common[i + 1][j + 1] + 1
            } else {
                common[i + 1][j].max(common[i][j + 1])
            };
        }
    }
    let mut i = 0;
    let mut j = 0;
    let mut hunks = Vec::new();
    while i < old.len() || j < new.len() {
        let from_i = i;
        let from_j = j;
        while old.get(i) != new.get(j) {
            if j == new.len() || (i < old.len() && common[i + 1][j] >= common[i][j + 1]) {
                i += 1
            } else {
                j += 1
            }
        }
        if (from_i, from_j) != (i, j) {
            hunks.push(Hunk {
                old: from_i as u32 + 1..i as u32 + 1,
                new: from_j as u32 + 1..j as u32 + 1,
            });
        }
        i += 1;
        j += 1;
    }
    hunks
}

pub fn file(name: &str, change: Change, bytes: u64) -> FileDiff {
    let path = path(name);
    FileDiff {
        path,
        renamed_from: None,
        change,
        binary: false,
        added: 1,
        removed: 0,
        hunks: vec![],
        span: 0..bytes,
    }
}

fn diff(old: &Files, new: &Files, renamed: Option<(&str, &str)>) -> Vec<FileDiff> {
    let mut diff = Vec::new();
    for (name, lines) in new {
        let from = renamed.filter(|(_, to)| to == name).map(|(from, _)| from);
        let (change, before) = match old.get(from.unwrap_or(name)) {
            Some(before) if from.is_some() => (Change::Renamed, &before[..]),
            Some(before) if before == lines => continue,
            Some(before) => (Change::Modified, &before[..]),
            None => (Change::Added, &[][..]),
        };
        diff.push(FileDiff {
            renamed_from: from.map(path),
            hunks: hunks(before, lines),
            ..file(name, change, 0)
        });
    }
    let gone = old.iter().filter(|(name, _)| {
        !new.contains_key(*name) && renamed.is_none_or(|(from, _)| from != *name)
    });
    diff.extend(gone.map(|(name, lines)| FileDiff {
        hunks: hunks(lines, &[]),
        ..file(name, Change::Deleted, 0)
    }));
    diff
}

pub fn report(line: u32, title: &str, severity: &str) -> Value {
    json!({"file": "calc.txt", "line": line, "title": title, "severity": severity})
}

pub fn with(mut value: Value, key: &str, more: impl Into<Value>) -> Value {
    value[key] = more.into();
    value
}

/// An answer that finds the criterion satisfied, so that only the findings decide.
pub fn reports(findings: impl IntoIterator<Item = Value>) -> Value {
    let findings: Vec<_> = findings.into_iter().collect();
    let acceptance = json!([{"id": "AC1", "status": "satisfied"}]);
    json!({"status": "needs_revision", "acceptance": acceptance, "findings": findings})
}

pub fn rules(status: &str) -> Value {
    with(
        reports([]),
        "fix_verifications",
        json!([{"id": "F1", "status": status, "reason": "I looked"}]),
    )
}

pub fn verdict(value: Value) -> Verdict {
    serde_json::from_value(value).unwrap()
}

pub struct Story {
    pub ledger: Ledger,
    pub settings: ReviewSettings,
    pub subject: Subject,
    pub trees: Trees,
    pub changed: Vec<RepoPath>,
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    pub results: Vec<CheckResult>,
    pub since_round: u32,
}

impl Story {
    /// A new file of 60 lines, a supervisor, and these reviewers.
    pub fn new(reviewers: &[&str]) -> Self {
        let reviewers = reviewers
            .iter()
            .map(|name| Reviewer {
                name: name.to_string(),
                ..Reviewer::default()
            })
            .collect();
        Self {
            ledger: Ledger::default(),
            settings: ReviewSettings {
                supervisor: Some(Agent::default()),
                reviewers,
                ..ReviewSettings::default()
            },
            subject: Subject {
                base: "b".repeat(40).parse().unwrap(),
                tree: tree(0),
                brief: "one".into(),
                report: None,
            },
            trees: Trees([(tree(0), [("calc.txt".to_owned(), numbered(60))].into())].into()),
            changed: vec![path("calc.txt")],
            criteria: vec![Criterion {
                id: "AC1".into(),
                text: "It works".into(),
                ..Criterion::default()
            }],
            checks: Vec::new(),
            results: Vec::new(),
            since_round: 0,
        }
    }

    /// After a first round in which the supervisor raised F1 on line 30.
    pub fn with_bug(severity: &str) -> Self {
        let mut story = Self::new(&[]);
        story.supervise(reports([report(30, BUG, severity)]));
        story
    }

    pub fn files(&self) -> Files {
        self.trees.0[&self.subject.tree].clone()
    }

    /// Moves on to a tree without carrying the findings there.
    pub fn switch_to(&mut self, files: Files) {
        let known = self.trees.0.iter().position(|(_, known)| *known == files);
        self.subject.tree = tree(known.unwrap_or(self.trees.0.len()));
        self.changed = files.keys().map(|name| path(name)).collect();
        self.trees.0.insert(self.subject.tree.clone(), files);
    }

    pub fn submit(&mut self, files: Files, renamed: Option<(&str, &str)>) {
        let diff = diff(&self.files(), &files, renamed);
        self.switch_to(files);
        self.ledger.carry(&self.subject.tree, &diff, &self.trees);
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Vec<String>)) {
        let mut files = self.files();
        change(files.get_mut("calc.txt").unwrap());
        self.submit(files, None);
    }

    /// A new tree in which no line has moved.
    pub fn touch(&mut self) {
        self.edit(|lines| lines.push("one more".into()));
    }

    pub fn record(&mut self, answers: &[Answer], catch_up: bool) {
        let earlier = self.ledger.clone();
        self.record_unchecked(answers, catch_up);
        assert_eq!(through_json(&self.ledger), self.ledger);
        assert_changes_lead(&earlier, &self.ledger);
    }

    /// Records answers without the checks of the stored forms, which a long story cannot afford.
    pub fn record_unchecked(&mut self, answers: &[Answer], catch_up: bool) {
        let panel = Panel::new(&self.settings, &self.changed, None);
        let record = if catch_up {
            Ledger::record_catch_up
        } else {
            Ledger::record_round
        };
        record(
            &mut self.ledger,
            &self.subject,
            &panel,
            jiff::Timestamp::UNIX_EPOCH,
            answers,
            &self.trees,
        );
    }

    pub fn round<const N: usize>(&mut self, answers: [(&str, Value); N]) {
        self.record(&answers.map(|(name, value)| answer(name, value)), false);
    }

    pub fn supervise(&mut self, value: Value) {
        self.round([(SUPERVISOR, value)]);
    }

    pub fn gate<T>(&self, ask: impl FnOnce(Gate, &PathsCleared) -> T) -> T {
        let Self {
            ledger,
            subject,
            criteria,
            checks,
            results,
            since_round,
            ..
        } = self;
        let panel = &Panel::new(&self.settings, &self.changed, None);
        let cleared = check_paths(&subject.tree, &self.changed, &[], &Settings::default()).unwrap();
        ask(
            Gate {
                ledger,
                subject,
                panel,
                criteria,
                checks,
                results,
                since_round: *since_round,
            },
            &cleared,
        )
    }

    pub fn decide(&self) -> Decision {
        self.gate(|gate, cleared| gate.decide(cleared))
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.decide(), Decision::Accept(accepted) if *accepted.tree() == self.subject.tree)
    }

    pub fn due(&self) -> Vec<String> {
        self.ledger.due(
            &self.subject,
            &Panel::new(&self.settings, &self.changed, None),
        )
    }

    pub fn needs_round(&self) -> bool {
        self.ledger.needs_round(
            &self.subject,
            &Panel::new(&self.settings, &self.changed, None),
        )
    }

    pub fn states(&self) -> Vec<&str> {
        self.ledger
            .findings()
            .iter()
            .map(|finding| finding.state.as_str())
            .collect()
    }

    pub fn first(&self) -> &Finding {
        &self.ledger.findings()[0]
    }

    pub fn last_round(&self) -> &Round {
        self.ledger.rounds().last().unwrap()
    }

    pub fn request(&self, diff: DiffPayload) -> ReviewRequest {
        ReviewRequest {
            round: self.ledger.round() + 1,
            reviewer: SUPERVISOR.into(),
            focus: None,
            goal: String::new(),
            acceptance_criteria: self.criteria.clone(),
            answers: Vec::new(),
            edited_by_hand: Vec::new(),
            earlier_acceptance: vec![],
            base: self.subject.base.clone(),
            tree: self.subject.tree.clone(),
            report: None,
            inputs: vec![],
            skeletons: vec![],
            checks: vec![],
            proof: vec![],
            excluded: vec![],
            changed_paths: self.changed.clone(),
            outside_scope: vec![],
            warnings: vec![],
            rules: None,
            dimensions: vec![],
            blocking_severities: vec![],
            guidance: vec![],
            diff,
            open_findings: self.ledger.findings_for(SUPERVISOR, &self.settings),
            dismissed_findings: vec![],
            fault: None,
            background: Default::default(),
        }
    }
}

pub fn through_json<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Asserts that the stored changes between two ledgers turn the first into the second.
pub fn assert_changes_lead(from: &Ledger, to: &Ledger) {
    let mut rebuilt = from.clone();
    rebuilt.apply(through_json(&to.changes_since(from)));
    assert_eq!(rebuilt, *to);
}

pub fn answer(reviewer: &str, value: Value) -> Answer {
    Answer {
        reviewer: reviewer.into(),
        verdict: verdict(value),
        unopened: vec![],
    }
}

pub fn check(id: &str, command: &str) -> Check {
    Check {
        id: id.into(),
        commands: vec![command.into()],
        required: true,
        retries: 0,
        from_criterion: false,
        prove: None,
    }
}

/// Inspects a diff that is given as each file's lines, each with its `+` or `-`.
pub fn inspect(
    mut inspection: Inspection,
    files: &[(&str, &str)],
    diff: &[FileDiff],
    checks: &[Check],
) -> Inspected {
    for (name, lines) in files {
        let path = &path(name);
        for (line, number) in lines.lines().zip(1..) {
            inspection.feed(ChangedLine {
                path,
                added: line.starts_with('+'),
                number,
                text: &line.as_bytes()[1..],
            });
        }
    }
    inspection.finish(diff, checks)
}

/// Random letters and digits. Fake secrets are put together at run time, so that the repository
/// holds none.
pub fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    "aZ7"
        .chars()
        .chain(std::iter::repeat_with(|| rng.alphanumeric()))
        .take(length)
        .collect()
}
