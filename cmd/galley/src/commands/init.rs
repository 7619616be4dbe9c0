use std::path::PathBuf;

use galley_contract::{Remotes, one_line, printable, some_of};
use galley_engine::Engine;
use galley_setup::{FileState, PluginHost, Proposal, Survey};
use serde::Serialize;

use crate::context::{Context, Result, exit};
use crate::terminal::style::{BAD, CAUTION, COMMAND, FAINT, STRONG, paint};
use crate::terminal::{self, words};

/// Set this repository up: find its test, lint and set-up commands, and write its profiles
///
/// On a terminal it asks before anything else. With --yes, or with no terminal, it writes the
/// profiles that are missing and does only what the other flags ask for.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
    /// Write the profiles to .galley/ in the repository, for the team; those that you have in the
    /// root are copied
    #[arg(long)]
    shared: bool,
    /// Replace profiles that are already there, keeping a copy of each
    #[arg(long)]
    force: bool,
    /// Install or update the plugin in Claude Code and Codex
    #[arg(long)]
    plugin: bool,
    /// Write a .worktreeinclude, so that tasks get ignored files such as .env
    #[arg(long)]
    worktreeinclude: bool,
}

/// One run of the command, and what it has done.
#[derive(Default, Serialize)]
struct Session {
    written: Vec<PathBuf>,
    kept: Vec<PathBuf>,
    plugin_installed_in: Vec<&'static str>,
    /// What was left out of the shared copies, and the like.
    notes: Vec<String>,
    errors: Vec<String>,
    #[serde(skip)]
    asks: bool,
    #[serde(skip)]
    quiet: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    survey: &'a Survey,
    #[serde(flatten)]
    session: &'a Session,
    review_history: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let mut survey = galley_setup::survey(&context.reader()?, &std::env::current_dir()?)?;
        let engine = context.reader()?.created()?;
        let asks = !self.yes && terminal::can_ask(context);
        let mut session = Session {
            asks,
            quiet: context.json,
            ..Session::default()
        };

        session.emit(&survey_text(&survey))?;
        self.write_profiles(&engine, &mut survey, &mut session)?;
        self.offer_include(&survey, &mut session)?;
        self.offer_plugin(&engine, &mut session)?;
        offer_trial(context, &survey, &session)?;

        let outcome = Outcome {
            survey: &survey,
            session: &session,
            review_history: engine.root().reviews(),
        };
        context.print(&outcome, || next_steps(&outcome))?;
        exit(session.errors.is_empty())
    }

    fn write_profiles(
        &self,
        engine: &Engine,
        survey: &mut Survey,
        session: &mut Session,
    ) -> Result<()> {
        // Profiles in the root outrank the team's, so guesses must not be put there unasked.
        if survey.has_shared_profiles && !self.shared && !self.force {
            session.kept.push(survey.repo.join(".galley"));
            return session.emit(
                "Kept the profiles in .galley/. --force writes your own, which outrank them.",
            );
        }
        let own = engine.profile_files(&survey.repo)?;
        if !survey.project.has_tests() && !own.quality_exists {
            let command = session.ask("Which command runs the tests? (Enter for none)")?;
            if let Some(command) = command
                && !command.is_empty()
            {
                survey.project.check("tests", command, true);
            }
        }
        // Remotes have other names in other clones, so a team's profile names none.
        if !self.shared && (self.force || !own.environment_exists) {
            survey.pr_remote = ask_for_remote(survey, session)?;
        }
        for proposal in galley_setup::propose_profiles(engine, survey, self.shared)? {
            let file = words::path(&proposal.file);
            let state = proposal.state();
            let question = format!("{file} is not what init would write. Replace it?");
            if state == FileState::New
                || state == FileState::Different
                    && (self.force || session.confirm(&question, false)?)
            {
                session.write(&proposal)?;
            } else {
                let hint = if state == FileState::Same || session.asks {
                    ""
                } else {
                    " (--force replaces it)"
                };
                session.emit(&format!("Kept {file}{hint}"))?;
                session.kept.push(proposal.file);
            }
        }
        if self.shared {
            session.emit(
                "Commit .galley/: a task reads these profiles from the commit that it starts at.",
            )?;
        }
        if self.shared && (own.quality_exists || own.environment_exists) {
            session.emit(
                "Your own profiles stay, and outrank them; `galley profile show` says what is in effect.",
            )?;
        }
        Ok(())
    }

    fn offer_include(&self, survey: &Survey, session: &mut Session) -> Result<()> {
        let Some(proposal) = survey.propose_include() else {
            return Ok(());
        };
        let files = printable(&some_of(&survey.local_files, 5));
        session.emit(&format!(
            "\nGit ignores {files}, which a task's worktree will therefore lack."
        ))?;
        let question =
            "Write a .worktreeinclude to have that copied in? Agents could then read it.";
        if self.worktreeinclude || session.confirm(question, false)? {
            return session.write(&proposal);
        }
        session.hint(
            "If tests need that, and agents may read it, a .worktreeinclude has it copied in:",
            "--worktreeinclude",
        )
    }

    fn offer_plugin(&self, engine: &Engine, session: &mut Session) -> Result<()> {
        let hosts = PluginHost::installed();
        if hosts.is_empty() {
            let why = "the plugin needs Claude Code or Codex, and neither is on PATH";
            return if self.plugin {
                session.fail(why)
            } else {
                Ok(())
            };
        }
        session.emit("\n")?;
        if !self.plugin && !session.asks {
            return session.hint(
                "To write and queue tasks from a conversation, install the plugin:",
                "--plugin",
            );
        }
        for host in hosts {
            let name = host.name();
            if !self.plugin
                && !session.confirm(&format!("Install the Galley plugin in {name}?"), true)?
            {
                continue;
            }
            if let Err(why) = galley_setup::install_plugin(engine, host) {
                session.fail(&format!("the plugin is not installed in {name}: {why}"))?;
                continue;
            }
            session.plugin_installed_in.push(host.program());
            let trust = if host == PluginHost::Codex {
                " Its hooks run once you trust them there, with /hooks."
            } else {
                ""
            };
            session.emit(&format!("Installed the plugin in {name}.{trust}"))?;
        }
        Ok(())
    }
}

/// Asks last, since the trial takes over Ctrl-C, which then could not end a later question.
fn offer_trial(context: &Context, survey: &Survey, session: &Session) -> Result<()> {
    // A trial reads .galley/ from HEAD, where files that were just written are not yet.
    let shared = survey.repo.join(".galley");
    let awaits_a_commit = session.written.iter().any(|file| file.starts_with(&shared));
    let has_commands = !survey.project.checks.is_empty() || !survey.project.setup.is_empty();
    let question = "Run the set-up and the checks now, in a clean checkout?";
    if survey.has_commits && has_commands && !awaits_a_commit && session.confirm(question, true)? {
        let found = super::doctor::try_profiles(context)?;
        session.emit(&super::doctor::text(&found))?;
    }
    Ok(())
}

impl Session {
    fn emit(&self, text: &str) -> Result<()> {
        if !self.quiet {
            terminal::print(text)?;
        }
        Ok(())
    }

    /// Tells someone who was not asked which flag does the same later.
    fn hint(&self, text: &str, flag: &str) -> Result<()> {
        if self.asks {
            Ok(())
        } else {
            self.emit(&format!(
                "{text}\n  {}",
                paint(COMMAND, format!("galley init {flag}"))
            ))
        }
    }

    fn fail(&mut self, why: &str) -> Result<()> {
        terminal::note(&format!("{} {}", paint(BAD, "error:"), printable(why)));
        self.errors.push(why.to_owned());
        Ok(())
    }

    fn write(&mut self, proposal: &Proposal) -> Result<()> {
        let old = proposal.write()?.map(|old| {
            format!(
                " (the old one is now {})",
                printable(&old.file_name().unwrap_or_default().to_string_lossy())
            )
        });
        self.written.push(proposal.file.clone());
        let copy = proposal.copy_of.as_deref().map(words::path);
        let copy = copy.map(|own| format!(", a copy of {own}"));
        self.emit(&format!(
            "Wrote {}{}{}",
            words::path(&proposal.file),
            copy.unwrap_or_default(),
            old.unwrap_or_default()
        ))?;
        for note in &proposal.notes {
            self.emit(&paint(CAUTION, format!("  {}", printable(note))))?;
            self.notes.push(note.clone());
        }
        Ok(())
    }

    /// The answer to `question`, or `None` if nobody is there to give one.
    fn ask(&self, question: &str) -> Result<Option<String>> {
        if !self.asks {
            return Ok(None);
        }
        Ok(terminal::ask(question)?)
    }

    /// Asks for a yes or a no. Having nobody to answer means no.
    fn confirm(&self, question: &str, default: bool) -> Result<bool> {
        Ok(self.asks && terminal::confirm(question, default)?)
    }
}

/// Where pull requests are to go, if origin looks like a fork and someone is there to say.
fn ask_for_remote(survey: &Survey, session: &Session) -> Result<Option<String>> {
    let Some(upstream) = &survey.upstream else {
        return Ok(None);
    };
    let name = printable(upstream);
    session.emit(&format!("origin looks like a fork of the remote {name}."))?;
    if !session.asks {
        let advice = format!("Pull requests stay on origin unless you set `pr.remote: {name}`.");
        session.emit(&advice)?;
        return Ok(None);
    }
    let goes_upstream = session.confirm(&format!("Should pull requests go to {name}?"), true)?;
    let remote = if goes_upstream {
        upstream
    } else {
        Remotes::ORIGIN
    };
    Ok(Some(remote.to_owned()))
}

fn survey_text(survey: &Survey) -> String {
    let project = &survey.project;
    let mut rows: Vec<(&str, String)> = project
        .setup
        .iter()
        .map(|command| ("set-up", printable(command)))
        .collect();
    for check in &project.checks {
        let advisory = if check.required {
            String::new()
        } else {
            paint(FAINT, "  (not enforced)")
        };
        rows.push((
            &check.id,
            format!("{}{advisory}", printable(&check.command)),
        ));
    }
    for skipped in &project.skipped {
        let why = format!(
            "`{}` is no check, since `{}` rewrites files",
            skipped.command,
            one_line(&skipped.rewrites_with, 80)
        );
        rows.push(("skipped", paint(CAUTION, printable(&why))));
    }
    if !project.has_tests() {
        rows.push((
            "tests",
            paint(CAUTION, "no command found; one belongs in quality.yaml"),
        ));
    }
    let none = paint(
        CAUTION,
        "none found; install Claude Code, Codex, Gemini CLI or OpenCode",
    );
    rows.push((
        "agents",
        match &survey.default_executor {
            Some(name) => format!("{}, as daemon.yaml says", printable(name)),
            None if survey.agents.is_empty() => none,
            None => survey.agents.join(", "),
        },
    ));
    let sandbox = match &survey.no_sandbox_because {
        Some(cause) => paint(CAUTION, format!("off, since {}", printable(cause))),
        None => survey.sandbox.to_string(),
    };
    rows.push(("sandbox", sandbox));

    let kinds = if project.toolchains.is_empty() {
        String::new()
    } else {
        format!(" ({})", project.toolchains.join(", "))
    };
    let width = rows
        .iter()
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or_default();
    let rows: String = rows
        .iter()
        .map(|(name, value)| format!("  {name:width$}  {value}\n"))
        .collect();
    format!(
        "{}{kinds}\n{rows}\n",
        paint(STRONG, words::path(&survey.repo))
    )
}

fn next_steps(outcome: &Outcome) -> String {
    let mut text = format!(
        "\n`galley review` remembers its findings in {}.\nSet GALLEY_REVIEW_HISTORY=0 to keep no \
         such history.\n\nNext:\n",
        words::path(&outcome.review_history)
    );
    let mut steps = Vec::new();
    if !outcome.survey.has_commits {
        steps.push((
            "git commit",
            "a task starts from a commit, and there is none",
        ));
    }
    steps.extend([
        (
            "galley doctor --run",
            "check that a task can run, and that the checks pass",
        ),
        ("galley run \"GOAL\"", "run one now, and watch it"),
        ("galley task new \"GOAL\"", "draft one for the queue"),
    ]);
    for (command, purpose) in steps {
        text += &format!("  {}  {purpose}\n", paint(COMMAND, format!("{command:22}")));
    }
    if !outcome.session.plugin_installed_in.is_empty() {
        text += "Or start a new conversation with your agent, and say \"have Galley …\".\n";
    }
    text
}
