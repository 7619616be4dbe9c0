//! Who stands behind a reviewer's name.
//!
//! A verdict belongs to a program, a model, a focus and rules. When any of them changes, what was
//! said under that name no longer counts.

use std::collections::BTreeMap;

use galley_contract::{Agent, Cli, ReviewSettings, SUPERVISOR, digest};
use serde::{Deserialize, Serialize};

use crate::Ledger;

/// Digests of everything that makes one reviewer what it is. They hold no text of the settings, so
/// they can be stored in a pull request's comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judge {
    /// The digest of the program, the model, the focus, the dimensions and the guidance.
    settings: String,
    /// The digest of the repository's rule files, or `None` if their text is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rules: Option<String>,
}

/// The judges of one review, by the name under which each one's answers are recorded.
pub type Judges = BTreeMap<String, Judge>;

/// The supervisor, if it is a model, and each reviewer.
///
/// `rules` is the text of the repository's rule files. `Some("")` says that there are none. `None`
/// says that the text is not known, and matches any text.
pub fn judges(settings: &ReviewSettings, rules: Option<&str>) -> Judges {
    let rules = rules.map(digest);
    let judge = |agent: &Agent, focus: Option<&str>| Judge {
        settings: settings_digest(agent, focus, settings),
        rules: rules.clone(),
    };
    let mut judges = Judges::new();
    if let Some(agent) = &settings.supervisor {
        judges.insert(SUPERVISOR.to_owned(), judge(agent, None));
    }
    for reviewer in &settings.reviewers {
        let focus = reviewer.focus.as_deref();
        judges.insert(reviewer.name.clone(), judge(&reviewer.agent, focus));
    }
    judges
}

/// The digest is stored, so its text is spelled out here. A serialized form would change with each
/// new setting, and void every verdict.
fn settings_digest(agent: &Agent, focus: Option<&str>, settings: &ReviewSettings) -> String {
    let mut text = String::new();
    let mut add = |label: &str, value: &str| text += &format!("{label} {} {value}\n", value.len());
    match &agent.cli {
        Cli::Command { argv, .. } => argv.iter().for_each(|word| add("argv", word)),
        Cli::Acp { argv, .. } => argv.iter().for_each(|word| add("acp", word)),
        built_in => add("cli", built_in.name()),
    }
    add("model", agent.model.as_deref().unwrap_or_default());
    add("focus", focus.unwrap_or_default().trim());
    for dimension in &settings.dimensions {
        add("dimension", &dimension.id);
        add("weight", &dimension.weight.to_string());
        add("required", &dimension.required.to_string());
        add("pass", &dimension.pass);
    }
    for sentence in &settings.guidance {
        add("guidance", sentence);
    }
    digest(text)
}

impl Judge {
    fn matches(&self, other: &Self) -> bool {
        let same_rules = match (&self.rules, &other.rules) {
            (Some(mine), Some(theirs)) => mine == theirs,
            _ => true,
        };
        self.settings == other.settings && same_rules
    }
}

impl Ledger {
    /// Records who stands behind each name, and returns the names whose judge has changed.
    ///
    /// Those lose their standing, so each sees the whole change before anything is accepted. The
    /// findings raised under such a name stay open until the new judge rules on them. A name with
    /// no recorded judge keeps its standing. The judge of a name that is absent from `judges` is
    /// remembered, as the name may come back.
    pub fn seat(&mut self, judges: &Judges) -> Vec<String> {
        let mut replaced = Vec::new();
        for (name, judge) in judges {
            let mut judge = judge.clone();
            match self.judges.remove(name) {
                Some(recorded) if recorded.matches(&judge) => {
                    judge.rules = judge.rules.or(recorded.rules);
                }
                Some(_) => {
                    self.standings.remove(name);
                    replaced.push(name.clone());
                }
                None => {}
            }
            self.judges.insert(name.clone(), judge);
        }
        replaced
    }

    /// Whether answers were given under this name, but none by its present judge.
    pub(crate) fn awaits_new_judge(&self, name: &str) -> bool {
        let mut answered = self.rounds.iter().flat_map(|round| &round.reviewers);
        !self.standings.contains_key(name) && answered.any(|reviewer| reviewer == name)
    }
}
