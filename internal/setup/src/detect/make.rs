//! Make, whose targets fill in what no other toolchain covers.

use std::collections::{BTreeMap, BTreeSet};

use super::rewrites::Scripts;
use super::{Files, Project};

/// How often a variable inside a variable is replaced, and the length at which that stops.
const MAX_EXPANSIONS: usize = 4;
const MAX_RECIPE_BYTES: usize = 64 << 10;

/// The plain rules and variables of a Makefile. Includes and conditions are not followed.
#[derive(Default)]
pub(super) struct Makefile {
    rules: BTreeMap<String, Rule>,
    variables: BTreeMap<String, String>,
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    recipe: Vec<String>,
}

impl Makefile {
    pub fn read(files: &Files) -> Self {
        let mut makefile = Self::default();
        makefile.variables.insert("MAKE".into(), "make".into());
        let names = ["GNUmakefile", "makefile", "Makefile"];
        let Some(name) = names.into_iter().find(|name| files.has(name)) else {
            return makefile;
        };
        let text = files.read(name).replace("\\\n", " ");
        let mut targets = Vec::new();
        for line in text.lines() {
            if let Some(command) = line.strip_prefix('\t') {
                makefile.add_rule(&targets, "", command);
                continue;
            }
            let line = line.split('#').next().unwrap_or_default();
            if let Some((name, value)) = assignment(line) {
                let known = makefile.variables.entry(name.into()).or_default();
                *known = format!("{known} {value}").trim().to_owned();
            } else if let Some((names, rest)) = line.split_once(':') {
                targets = names.split_whitespace().collect();
                let rest = rest.trim_start_matches(':');
                let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
                makefile.add_rule(&targets, prerequisites, command);
            }
        }
        makefile
    }

    fn add_rule(&mut self, targets: &[&str], prerequisites: &str, command: &str) {
        let command = command.trim_start_matches([' ', '\t', '@', '-', '+']);
        for target in targets {
            let rule = self.rules.entry((*target).into()).or_default();
            rule.prerequisites.push(prerequisites.into());
            if !command.starts_with('#') {
                rule.recipe.push(command.into());
            }
        }
    }

    /// The commands that making `targets` runs, with those of their prerequisites.
    pub fn recipes(&self, targets: &[&str]) -> Vec<String> {
        let mut waiting: Vec<String> = targets.iter().map(|name| (*name).into()).collect();
        let mut seen = BTreeSet::new();
        let mut recipes = Vec::new();
        while let Some(target) = waiting.pop() {
            if let Some(rule) = self.rules.get(&target)
                && seen.insert(target)
            {
                recipes.extend(rule.recipe.iter().map(|command| self.expand(command)));
                let prerequisites = self.expand(&rule.prerequisites.join(" "));
                waiting.extend(prerequisites.split_whitespace().map(String::from));
            }
        }
        recipes
    }

    fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            for (name, value) in &self.variables {
                if text.contains('$') && text.len() < MAX_RECIPE_BYTES {
                    text = text.replace(&format!("$({name})"), value);
                    text = text.replace(&format!("${{{name}}}"), value);
                }
            }
        }
        text
    }
}

/// The name and the value in a line such as `export NAME := value`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (left, value) = line.split_once('=')?;
    let left = left.trim_end_matches([':', '?', '+', '!']);
    if left.contains(':') {
        return None;
    }
    Some((left.split_whitespace().last()?, value))
}

impl Project {
    /// Adds only what is still missing, since a target usually runs what another toolchain does.
    pub(super) fn make(&mut self, scripts: &Scripts) {
        let commands = |targets: &[&str]| -> Vec<String> {
            let rules = &scripts.makefile.rules;
            let found = targets.iter().filter(|name| rules.contains_key(**name));
            found.map(|name| format!("make {name}")).collect()
        };
        let mut setup = None;
        if self.setup.is_empty() {
            setup = commands(&["setup", "deps", "bootstrap"]).into_iter().next();
        }
        let mut checks = Vec::new();
        for (id, targets) in [
            ("tests", ["test", "tests", "check"]),
            ("lint", ["lint", "lint-check", "check-lint"]),
        ] {
            if !self.has(id)
                && let Some(command) = self.first_read_only(commands(&targets), scripts)
            {
                checks.push((id, command));
            }
        }
        if setup.is_some() || !checks.is_empty() {
            self.toolchains.push("Make");
        }
        self.setup.extend(setup);
        for (id, command) in checks {
            self.check(id, command, true);
        }
    }
}
