use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use galley_config::parse_tag;
use galley_contract::{Error, count, decode_text, one_line, printable};
use galley_engine::{
    Actor, DaemonControl, DraftView, Engine, PlanOptions, PlanView, Request, TaskOverrides,
    TaskSource,
};
use serde::Serialize;

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::progress::Progress;
use crate::terminal::style::{BAD, CAUTION, COMMAND, FAINT, STRONG, paint};
use crate::terminal::table::{hang, paragraph};
use crate::terminal::{self, words};

/// The most bytes of a to-do list. A larger file was most likely named by mistake.
const MAX_GOAL_BYTES: u64 = 256 << 10;

/// Have an agent split a goal or a to-do list into tasks
///
/// A read-only agent reads a scratch checkout of this repository, and writes drafts with criteria,
/// checks and dependencies. You see them, and they are queued only if you agree. Otherwise they
/// wait in tasks/draft in the root. Exits 1 if there are no tasks, or if some stay invalid.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A goal in quotes, a text file, or - for standard input
    #[arg(value_name = "GOAL|FILE")]
    goal: String,
    /// Queue the tasks without asking
    #[arg(short, long)]
    yes: bool,
    /// The agent that plans [default: the tasks' executor]
    #[arg(long, value_name = "CLI")]
    planner: Option<String>,
    /// The agent that does the work, such as claude, codex or a name from daemon.yaml
    #[arg(long, value_name = "CLI")]
    executor: Option<String>,
    /// The agent that rules on the work, or `checks` for the checks alone
    #[arg(long, value_name = "CLI")]
    supervisor: Option<String>,
    /// A tag for every task; may be repeated, or a list with commas
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', value_parser = parse_tag)]
    tags: Vec<String>,
}

#[derive(Serialize)]
struct Planned<'a> {
    #[serde(flatten)]
    plan: &'a PlanView,
    queued: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let options = PlanOptions {
            goal: read_goal(&self.goal)?,
            planner: self.planner,
            overrides: TaskOverrides {
                executor: self.executor,
                supervisor: self.supervisor,
                tags: self.tags,
                ..TaskOverrides::default()
            },
        };
        let engine = context.engine()?;
        let progress = Arc::new(Progress::new(terminal::note));
        let shown = progress.clone();
        let planning = engine.clone();
        let planning = planning.observed(move |_, activity| shown.show(activity));
        let control = stop_on_signals(true)?;
        let plan = planning.plan(&std::env::current_dir()?, &options, &control);
        progress.finish();
        let plan = plan?;
        if !context.json {
            terminal::print(&text(&plan))?;
        }
        let is_whole = plan.faults.is_empty() && !plan.tasks.is_empty();
        let queued =
            is_whole && !control.is_stopping() && (self.yes || agrees(context, &plan, &control)?);
        if queued {
            queue(&engine, &plan).map_err(|error| error.hint(queue_hint(&plan)))?;
        }
        let result = Planned {
            plan: &plan,
            queued,
        };
        context.print(&result, || ending(&engine, &plan, queued))?;
        exit(is_whole)
    }
}

/// The goal, from wherever the argument says. What is neither a goal nor a list reaches no model.
fn read_goal(argument: &str) -> Result<String> {
    let path = Path::new(argument);
    let shown = one_line(argument, 200);
    let in_quotes = "For a goal, say what to do in a sentence, in quotes";
    let goal = if argument == "-" {
        read_text(std::io::stdin(), "standard input")?
    } else if path.is_dir() {
        let error = Error::invalid(format!("{shown} is a folder, and not a to-do list"));
        return Err(error.hint(in_quotes));
    } else if path.exists() {
        read_text(fs_err::File::open(path)?, &shown)?
    } else if super::run::looks_like_a_path(argument.trim()) {
        let error = Error::not_found(format!("there is no file called {shown}"));
        return Err(error.hint(in_quotes));
    } else {
        argument.to_owned()
    };
    if goal.trim().is_empty() {
        let hint = "Say what to do, as in `galley plan \"Add CSV and JSON export\"`";
        return Err(Error::invalid("the goal is empty").hint(hint));
    }
    Ok(goal.replace("\r\n", "\n"))
}

fn read_text(source: impl Read, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_GOAL_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_GOAL_BYTES {
        let message = format!("{name} holds more than {} KiB", MAX_GOAL_BYTES >> 10);
        return Err(Error::invalid(message).hint("Plan a part of it at a time"));
    }
    let decoded = decode_text(&bytes);
    if decoded.is_malformed || decoded.text.contains('\0') {
        let message = format!("{name} is not {} text", decoded.encoding_name());
        return Err(Error::invalid(message).hint("Save it as plain text in UTF-8"));
    }
    Ok(decoded.text)
}

/// Asks whether to queue the plan, if a person can see it and answer.
fn agrees(context: &Context, plan: &PlanView, control: &DaemonControl) -> Result<bool> {
    if !terminal::can_ask(context) || !std::io::stdout().is_terminal() {
        return Ok(false);
    }
    terminal::note("");
    let question = format!("Queue {}?", count(plan.tasks.len(), "task"));
    // Ctrl-C is being caught, so it would not end a read on this thread.
    let asking = std::thread::spawn(move || terminal::confirm(&question, false));
    while !asking.is_finished() {
        if control.is_stopping() {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(asking.join().unwrap_or(Ok(false))?)
}

/// The files are read now, so that an edit made while the question was open counts.
fn queue(engine: &Engine, plan: &PlanView) -> Result<()> {
    let sources = plan.tasks.iter().map(|draft| TaskSource::read(&draft.file));
    let sources: Vec<TaskSource> = sources.collect::<Result<_>>()?;
    let batch = engine.check_batch(&sources)?;
    for warning in &batch.warnings.warnings {
        if !plan.warnings.iter().any(|it| it.contains(&warning.message)) {
            terminal::note(&hang(
                &paint(CAUTION, "warning: "),
                &printable(&warning.message),
            ));
        }
    }
    let request = Request::QueueBatch {
        batch,
        reason: Some("it was planned".to_owned()),
        take: true,
    };
    engine.handle(request, Actor::Terminal)?;
    Ok(())
}

fn text(plan: &PlanView) -> String {
    let mut parts = vec![paragraph(&plan.summary, 0)];
    parts.extend(plan.tasks.iter().map(draft));
    for (label, style, lines) in [
        ("warning: ", CAUTION, &plan.warnings),
        ("invalid: ", BAD, &plan.faults),
    ] {
        let line = |text: &String| hang(&paint(style, label), &printable(text));
        parts.push(lines.iter().map(line).collect());
    }
    if plan.usage.tokens() > 0 || plan.usage.cost_usd.is_some() {
        let cost = format!("Planning cost: {}.", words::cost(&plan.usage));
        parts.push(paint(FAINT, cost) + "\n");
    }
    parts.retain(|part| !part.is_empty());
    parts.iter().map(|part| format!("\n{part}")).collect()
}

/// Nothing is cut short or wrapped in a check, since agreeing to the plan has it run.
fn draft(draft: &DraftView) -> String {
    let mut text = paint(STRONG, &draft.id);
    if !draft.depends_on.is_empty() {
        let ids = Vec::from_iter(draft.depends_on.iter().map(|id| id.as_str()));
        text += &paint(FAINT, format!("  after {}", ids.join(", ")));
    }
    text += &format!("\n{}", paragraph(&draft.goal, 2));
    for criterion in &draft.acceptance_criteria {
        text += &hang("  - ", &printable(&criterion.text));
        for line in criterion.check.iter().flat_map(|check| check.lines()) {
            text += &format!("    {}\n", paint(COMMAND, format!("$ {}", printable(line))));
        }
    }
    if !draft.allowed_paths.is_empty() {
        let paths = one_line(&draft.allowed_paths.join(", "), usize::MAX);
        text += &hang(&paint(FAINT, "  in "), &paint(FAINT, paths));
    }
    text
}

fn ending(engine: &Engine, plan: &PlanView, queued: bool) -> String {
    let number = plan.tasks.len();
    let mut text = "\n".to_owned();
    if queued {
        let is_running = engine.daemons().is_ok_and(|daemons| !daemons.is_empty());
        let (why, command) = if is_running {
            ("Follow the work with", "galley task list")
        } else {
            (
                "No daemon is running; start one with",
                "galley daemon start",
            )
        };
        let tasks = count(number, "task");
        return format!("\nQueued {tasks}. {why} {}", paint(COMMAND, command));
    }
    if !plan.faults.is_empty() {
        let evidence = words::path(&plan.evidence);
        text += &format!("The plan is not whole. The planner's answers are in {evidence}\n");
    }
    let Some(folder) = plan.tasks.first().and_then(|draft| draft.file.parent()) else {
        return text + "No task was drafted.";
    };
    let drafts = count(number, "draft");
    let command = paint(COMMAND, queue_command(plan));
    let folder = words::path(folder);
    text + &format!(
        "Nothing is queued. You can edit the {drafts} in {folder}, then run\n  {command}"
    )
}

fn queue_command(plan: &PlanView) -> String {
    let ids = Vec::from_iter(plan.tasks.iter().map(|draft| draft.id.as_str()));
    format!("galley task queue {}", ids.join(" "))
}

fn queue_hint(plan: &PlanView) -> String {
    format!(
        "The drafts are kept; queue them with `{}`",
        queue_command(plan)
    )
}
