//! What a shell command plainly does. Whatever depends on a variable or on another program's
//! insides is left out.

use std::path::{Path, PathBuf};

use super::script::{self, Piece, Simple, Word};
use super::{patch, paths};

/// How many shells inside shells are looked into.
const DEEPEST: usize = 4;
/// No system takes a longer path, and a script of many `cd`s would otherwise build one.
const MAX_PATH: usize = 4096;

/// Paths are absolute.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Effect {
    /// Writes into a file, through a symlink if it is one.
    Write(PathBuf),
    /// Puts something in a name's place.
    Replace(PathBuf),
    Remove(PathBuf),
    Push,
    PullRequest,
}

pub(super) fn of_script(script: &str, cwd: &Path) -> Vec<Effect> {
    let mut shell = Shell::at(cwd);
    shell.script(script);
    shell.effects
}

pub(super) fn of_program(argv: &[String], cwd: &Path) -> Vec<Effect> {
    let literal = |text: &String| Word {
        text: text.clone(),
        is_literal: true,
    };
    let mut shell = Shell::at(cwd);
    shell.command(&Simple {
        words: argv.iter().map(literal).collect(),
        ..Simple::default()
    });
    shell.effects
}

struct Shell {
    /// `None` after a `cd` to somewhere unknown.
    cwd: Option<PathBuf>,
    effects: Vec<Effect>,
    depth: usize,
}

impl Shell {
    fn at(cwd: &Path) -> Self {
        Self {
            cwd: Some(cwd.to_owned()),
            effects: Vec::new(),
            depth: 0,
        }
    }

    fn script(&mut self, script: &str) {
        if self.depth == DEEPEST {
            return;
        }
        self.depth += 1;
        let start = self.cwd.clone();
        let mut outer = Vec::new();
        for piece in script::parse(script) {
            match piece {
                Piece::Command(command) => self.command(&command),
                Piece::Enter => outer.push(self.cwd.clone()),
                Piece::Leave => self.cwd = outer.pop().flatten(),
            }
        }
        self.cwd = start;
        self.depth -= 1;
    }

    fn command(&mut self, command: &Simple) {
        self.each(&command.outputs, Effect::Write);
        let Some((program, args)) = unwrapped(&command.words).split_first() else {
            return;
        };
        let has = |flags: &[&str]| args.iter().any(|arg| flags.contains(&arg.text.as_str()));
        match name(program) {
            _ if has(&["--help"]) => {}
            "cd" | "pushd" => {
                let target = operands(args, &[])
                    .first()
                    .and_then(|target| self.path(target));
                self.cwd = target.map(|folder| paths::tidied(&folder));
            }
            "popd" => self.cwd = None,
            "sh" | "bash" | "zsh" | "dash" | "ksh" => match operands(args, &["-o", "-O"]).first() {
                Some(script) if has_letter(args, 'c') => self.script(&script.text),
                Some(_) => {}
                None => self.script(&command.input),
            },
            "eval" => self.script(&texts(args).join(" ")),
            "apply_patch" => {
                let text = args.first().map_or(&command.input, |patch| &patch.text);
                self.effects
                    .extend(self.cwd.iter().flat_map(|cwd| patch::effects(text, cwd)));
            }
            "tee" => self.each(operands(args, &[]), Effect::Write),
            "touch" | "truncate" => {
                self.each(operands(args, &["-s", "-r", "-d", "-t"]), Effect::Write)
            }
            "rm" | "unlink" => self.each(operands(args, &[]), Effect::Remove),
            "git"
                if args
                    .first()
                    .is_some_and(|verb| verb.text == "mv" || verb.text == "rm")
                    && !has(&["--cached", "-n"]) =>
            {
                self.command(&Simple {
                    words: args.to_vec(),
                    ..Simple::default()
                });
            }
            "cp" => self.transfer(args, Effect::Write),
            "ln" => self.transfer(args, Effect::Replace),
            "mv" => {
                self.each(
                    operands(args, &["-t"])
                        .into_iter()
                        .rev()
                        .skip(usize::from(!has(&["-t"]))),
                    Effect::Remove,
                );
                self.transfer(args, Effect::Replace);
            }
            "sed"
                if has_letter(args, 'i')
                    || args.iter().any(|arg| arg.text.starts_with("--in-place")) =>
            {
                let options = ["-e", "-f", "--expression", "--file"];
                // The script is no file, and neither is the empty suffix that macOS wants after
                // `-i`.
                let files = operands(args, &options)
                    .into_iter()
                    .filter(|arg| !arg.text.is_empty());
                self.each(files.skip(usize::from(!has(&options))), Effect::Replace);
            }
            program => self.effects.extend(publishing(program, args)),
        }
    }

    /// `cp`, `mv` and `ln`, whose destination may be a folder.
    fn transfer(&mut self, args: &[Word], effect: fn(PathBuf) -> Effect) {
        let mut sources = operands(args, &["-t"]);
        let named = args.iter().skip_while(|arg| arg.text != "-t").nth(1);
        let Some(target) = named.or_else(|| sources.pop()) else {
            return;
        };
        let Some(path) = self.path(target).filter(|_| !sources.is_empty()) else {
            return;
        };
        if (path.is_dir() || target.text.ends_with('/'))
            && !has_letter(args, 'n')
            && !has_letter(args, 'T')
        {
            let names = sources
                .iter()
                .map(|source| Path::new(&source.text).file_name().unwrap_or_default());
            self.effects
                .extend(names.map(|name| effect(path.join(name))));
        } else {
            self.effects.push(effect(path));
        }
    }

    fn each<'a>(
        &mut self,
        words: impl IntoIterator<Item = &'a Word>,
        effect: fn(PathBuf) -> Effect,
    ) {
        for word in words {
            self.effects.extend(self.path(word).map(effect));
        }
    }

    fn path(&self, word: &Word) -> Option<PathBuf> {
        let start = if word.text.starts_with('/') {
            Path::new("/")
        } else {
            self.cwd.as_deref()?
        };
        let is_known = word.is_literal && !word.text.is_empty();
        is_known
            .then(|| start.join(&word.text))
            .filter(|path| path.as_os_str().len() <= MAX_PATH)
    }
}

fn publishing(program: &str, args: &[Word]) -> Option<Effect> {
    let valued = [
        "-C",
        "-c",
        "--git-dir",
        "--work-tree",
        "--namespace",
        "-R",
        "--repo",
        "-X",
        "--method",
        "-P",
    ];
    let words: Vec<&str> = operands(args, &valued)
        .iter()
        .map(|word| word.text.as_str())
        .collect();
    let has = |flags: &[&str]| args.iter().any(|arg| flags.contains(&arg.text.as_str()));
    match (program, words.as_slice()) {
        ("git" | "hub", ["push" | "send-pack", ..] | ["subtree" | "lfs", "push", ..]) => {
            Some(Effect::Push)
        }
        ("gh", ["pr", "create" | "new" | "merge", ..])
        | ("hub", ["pull-request", ..])
        | ("glab", ["mr", "create" | "new" | "merge", ..])
        | ("az", ["repos", "pr", "create", ..]) => Some(Effect::PullRequest),
        ("gh", ["api", rest @ ..]) if rest.iter().any(|route| route.ends_with("/pulls")) => {
            let posts = has(&[
                "POST",
                "-XPOST",
                "--method=POST",
                "-f",
                "-F",
                "--field",
                "--raw-field",
                "--input",
            ]);
            (posts && !has(&["GET", "-XGET", "--method=GET"])).then_some(Effect::PullRequest)
        }
        _ => None,
    }
}

/// The command itself, without the variables and programs such as `env` that only lead up to it.
fn unwrapped(mut words: &[Word]) -> &[Word] {
    while let Some((first, mut rest)) = words.split_first() {
        let is_variable = |name: &str| {
            name.chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        match name(first) {
            _ if first
                .text
                .split_once('=')
                .is_some_and(|(name, _)| is_variable(name)) => {}
            "command"
                if rest
                    .first()
                    .is_some_and(|flag| flag.text.eq_ignore_ascii_case("-v")) =>
            {
                break;
            }
            "env" | "sudo" | "command" | "exec" | "nohup" | "time" | "nice" | "timeout"
            | "xargs" | "stdbuf" => {
                let is_option = |word: &Word| {
                    word.text
                        .starts_with(|it: char| it == '-' || it.is_ascii_digit())
                };
                while let Some((option, after)) =
                    rest.split_first().filter(|(word, _)| is_option(word))
                {
                    let has_value = matches!(option.text.as_str(), "-u" | "-s" | "-I");
                    rest = after.get(usize::from(has_value)..).unwrap_or_default();
                }
            }
            _ => break,
        }
        words = rest;
    }
    words
}

/// The arguments that are neither options nor the values of the options in `valued`.
fn operands<'a>(args: &'a [Word], valued: &[&str]) -> Vec<&'a Word> {
    let mut found = Vec::new();
    let mut rest = args.iter();
    while let Some(arg) = rest.next() {
        match arg.text.as_str() {
            "--" => found.extend(rest.by_ref()),
            option if valued.contains(&option) => {
                rest.next();
            }
            option if option.starts_with('-') => {}
            _ => found.push(arg),
        }
    }
    found
}

/// Whether a short option is given, alone or as in `-lc`.
fn has_letter(args: &[Word], letter: char) -> bool {
    let mut groups = args.iter().filter_map(|arg| arg.text.strip_prefix('-'));
    groups.any(|group| {
        group
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .any(|it| it == letter)
    })
}

fn name(program: &Word) -> &str {
    program.text.rsplit('/').next().unwrap_or_default()
}

fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}
