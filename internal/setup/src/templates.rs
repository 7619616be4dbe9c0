//! The commented files that `init` and `task new` write.

use super::Survey;

/// The line that points an editor at a schema. Its relative path is right from every task folder,
/// and from a repository's folder of profiles.
fn schema_line(format: &str) -> String {
    format!("# yaml-language-server: $schema=../../schemas/{format}.schema.json\n#\n")
}

/// `text` as a YAML value, in quotes unless it is sure to mean the same without.
fn scalar(text: &str) -> String {
    let is_harmless =
        |character: char| character.is_alphanumeric() || " -_./=,'()".contains(character);
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '/')
        && text.contains([' ', '/', '-'])
        && !text.ends_with(' ')
        && text.chars().all(is_harmless);
    if is_plain {
        return text.to_owned();
    }
    let escape = |character: char| {
        let is_special = matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        );
        if character.is_control() || is_special {
            format!("\\u{:04x}", u32::from(character))
        } else {
            character.into()
        }
    };
    serde_json::json!(text)
        .to_string()
        .chars()
        .map(escape)
        .collect()
}

pub(super) fn quality(survey: &Survey, shared: bool) -> String {
    let mut text = if shared {
        String::new()
    } else {
        schema_line("quality")
    };
    text += "# What every change to this repository must pass. Galley runs the checks itself, in a \
        clean\n\
        # checkout, and sends a failure back to the executor before any reviewer is called.\n";
    text += if survey.project.checks.is_empty() {
        "\n# No commands were found. Add the one that runs your tests:\n\
         # required_checks:\n#   - id: tests\n#     preferred_commands: [make test]\n"
    } else {
        "required_checks:\n"
    };
    for check in &survey.project.checks {
        text += &format!(
            "  - id: {}\n    preferred_commands:\n      - {}\n",
            check.id,
            scalar(&check.command)
        );
        if !check.required {
            text +=
                "    required: false # only shown to reviewers; remove this line to enforce it\n";
        }
    }
    text + "
# Findings of these severities send a change back. The others become notes.
pass_policy:
  blocking_severities: [critical, high, medium]

# What reviewers should weigh most in this project.
# review_dimensions:
#   - {id: compatibility, weight: 5, required: true, pass: Existing callers keep working}
"
}

pub(super) fn environment(survey: &Survey, shared: bool) -> String {
    let project = &survey.project;
    let mut text = if shared {
        String::new()
    } else {
        schema_line("environment")
    };
    text += "# How work is done in this repository. A task file outranks what is here.\n";
    if !project.checks.is_empty() {
        text += "\n# Shown to the agents.\ncommands:\n";
        text.extend(
            project
                .checks
                .iter()
                .map(|check| format!("  {}: {}\n", check.id, scalar(&check.command))),
        );
    }

    text += "\n# Prepares each task's worktree, which starts with tracked files only.\nsetup:\n";
    text +=
        "  discover: false # true: an agent looks for commands when these are missing or fail\n";
    text += if project.setup.is_empty() {
        "  # commands:\n  #   - run: make deps\n"
    } else {
        "  commands:\n"
    };
    text.extend(
        project
            .setup
            .iter()
            .map(|command| format!("    - run: {}\n", scalar(command))),
    );

    if !project.path.is_empty() {
        text += "\n# These folders come first on PATH for set-up, the agents and the checks.\n";
        text += &format!("path: [{}]\n", project.path.join(", "));
    }
    text += "\n# The checks run on the base first, so that one which already fails costs \
        nothing.\n\
        required_checks:\n  baseline: true\n";

    text += "\n# Who does the work, and who rules on it: claude (the default), codex, glm, kimi, \
        grok,\n\
        # gemini, opencode, qwen, or a name under `agents` in daemon.yaml.\n\
        # Each also takes `model` and `effort`.\n";
    text += &match (&survey.default_executor, survey.agents.first()) {
        (None, Some(cli)) if *cli != "claude" => {
            format!("executor: {{cli: {cli}}}\nsupervisor: {{cli: {cli}}}\n")
        }
        _ => "# executor: {cli: claude}\n# supervisor: {cli: codex}\n".to_owned(),
    };

    text += "\n# Agents, set-up, checks and hooks see the worktree and your toolchains, and not your \
        other\n\
        # files. Try a command inside with `galley sandbox -- COMMAND`.\n";
    text += match survey.no_sandbox_because {
        None => {
            "sandbox:\n  mode: auto\n  # hosts: [registry.example.com] # beside the model and the main package registries\n"
        }
        Some(_) => {
            "# None could start here; `galley doctor` says why once it is turned on.\n# sandbox:\n#   mode: auto\n"
        }
    };

    text += "\n# A change to these is never committed, whatever a model says.\n";
    text += if survey.tracks_env_file {
        "# forbidden_paths: [.env]\n"
    } else {
        "forbidden_paths: [.env]\n"
    };
    text += "\n# Accepted work stays on the local branch agent/<id>. To push it and open a pull \
        request:\n";
    text += &match &survey.pr_remote {
        Some(remote) => format!(
            "pr:\n  # enabled: true\n  remote: {} # where pull requests go; branches go to origin\n",
            scalar(remote)
        ),
        None => "# pr: {enabled: true, draft: false}\n".to_owned(),
    };
    if !project.keep.is_empty() {
        let kept = project.keep.join(", ");
        text +=
            &format!("\nworktree:\n  keep: [{kept}] # the next task starts with a warm build\n");
    }
    text
}

pub(super) fn task(id: &str, goal: &str, cwd: &str) -> String {
    let schema = schema_line("task");
    let goal = scalar(goal);
    let cwd = scalar(cwd);
    format!(
        "{schema}# Nobody can answer the agent's questions, so say here all that it needs to know.
# When it is ready: galley task queue {id}
goal: {goal}

# What someone could observe once it is done. With none, the goal is the one criterion.
# acceptance_criteria:
#   - text: What must be true
#     check: a command that exits 0 only then; Galley runs it
#   - What must stay as it is

scope:
  cwd: {cwd}
  # allowed_paths: [src, tests] # the supervisor is told of changes elsewhere
  # forbidden_paths: [migrations] # never committed, whatever a model says

# Files for the agent to read. They are left out of the commit.
# files:
#   - {{source: ~/notes/spec.md, destination: spec.md}}

# execution_policy:
#   loop_budget: 5 # attempts
#   max_cost_usd: 10
"
    )
}
