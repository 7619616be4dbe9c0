//! The settings under `pr`.

use galley_contract::{PrSettings, one_line};

use super::Profiles;
use crate::Diagnostic;
use crate::PrSpec;

impl Profiles {
    /// Whether and where an accepted task becomes a pull request.
    pub fn pr(&self) -> PrSettings {
        PrSettings {
            enabled: self.flag(|layer| layer.pr.enabled, false),
            base: self.pr_base(),
            draft: self.flag(|layer| layer.pr.draft, false),
            comments: self.flag(|layer| layer.pr.comments.enabled, true),
            reply: self.flag(|layer| layer.pr.comments.reply, true),
            fix_ci: self.flag(|layer| layer.pr.fix_ci, false),
            forge: self.environment(|layer| layer.pr.forge),
            remote: self.environment(|layer| layer.pr.remote.clone()),
            push_remote: self.environment(|layer| layer.pr.push_remote.clone()),
            branch: self.environment(|layer| layer.pr.branch.clone()),
        }
    }
}

/// The faults of one profile's `pr`.
pub(super) fn problems(pr: &PrSpec) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    for (key, name) in [
        ("pr.remote", &pr.remote),
        ("pr.push_remote", &pr.push_remote),
    ] {
        if name.as_deref().is_some_and(|name| !is_ref_name(name)) {
            // It may be a URL with a password, so it is not repeated.
            let fix = "give a name that `git remote` lists, such as `upstream`";
            problems.push(Diagnostic::new(
                key,
                "this is not the name of a remote",
                fix,
            ));
        }
    }
    if let Some(pattern) = &pr.branch
        && let Some(fault) = pattern_fault(pattern)
    {
        let message = format!("`{}` {fault}", one_line(pattern, 80));
        let fix = "write a pattern such as `feature/{id}`";
        problems.push(Diagnostic::new("pr.branch", message, fix));
    }
    problems
}

fn pattern_fault(pattern: &str) -> Option<&'static str> {
    let name = pattern.replace(PrSettings::ID, "id");
    if name.contains(['{', '}']) {
        Some("has a placeholder other than `{id}`")
    } else if name == pattern {
        Some("lacks `{id}`, so all tasks would have one branch")
    } else if !is_ref_name(&name) {
        Some("does not make a name that git allows for a branch")
    } else {
        None
    }
}

/// Whether git takes `name` for a branch or a remote, and never for an option.
fn is_ref_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    let is_forbidden = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
    name.split('/').all(is_part)
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains(is_forbidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_needs_the_id_and_must_make_a_branch_name() {
        assert_eq!(pattern_fault("feature/SHOP-{id}"), None);
        for (pattern, fault) in [
            ("feature", "lacks"),
            ("{user}/{id}", "placeholder"),
            ("my work/{id}", "git allows"),
            ("-{id}", "git allows"),
            ("{id}.lock", "git allows"),
            ("a//{id}", "git allows"),
        ] {
            assert!(pattern_fault(pattern).unwrap().contains(fault), "{pattern}");
        }
    }

    #[test]
    fn a_remote_is_a_name_and_no_url_or_option() {
        let faults = |name: &str| {
            problems(&PrSpec {
                remote: Some(name.into()),
                ..PrSpec::default()
            })
        };
        assert!(faults("upstream").is_empty());
        for name in ["", "--upload-pack=x", "https://me:secret@x.test/a/b"] {
            let found = faults(name);
            assert_eq!(found.len(), 1, "{name}");
            assert!(!found[0].message.contains("secret"));
        }
    }
}
