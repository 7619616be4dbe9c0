//! Follows a page of the manual as its reader would.
//!
//! An `sh` block is run, and keeps the folder and the variables that the one before it left. A
//! `text` block shows lines that the last command must have printed, in that order. Any other block
//! is saved in the file that the sentence before it names last.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use galley_testkit::{Running, Scratch, World, tool};

use crate::checkout;

/// Names another `galley` to follow the pages with, such as one that was installed from a package.
const BINARY: &str = "GALLEY_TEST_BINARY";

pub struct Block {
    /// The prose between the previous block and this one.
    prose: String,
    language: String,
    pub body: String,
}

/// The blocks of a page under `docs/`, from the line `heading` to the next heading of its level.
pub fn section(page: &str, heading: &str) -> VecDeque<Block> {
    let text = fs::read_to_string(checkout().join("docs").join(page)).unwrap();
    let (_, rest) = text.split_once(&format!("{heading}\n")).expect(heading);
    let (level, _) = heading.split_once(' ').unwrap();
    let section = rest.split(&format!("\n{level} ")).next().unwrap();
    let pieces = Vec::from_iter(section.split("```"));
    let block = |pair: &[&str]| {
        let (language, body) = pair[1].split_once('\n').unwrap();
        Block {
            prose: pair[0].to_owned(),
            language: language.to_owned(),
            body: body.to_owned(),
        }
    };
    pieces.chunks_exact(2).map(block).collect()
}

/// A home with no repository, whose `PATH` has only `galley`, git and the system's programs.
pub fn new_machine() -> World {
    let binary = std::env::var_os(BINARY).unwrap_or(env!("CARGO_BIN_EXE_galley").into());
    let binary = fs::canonicalize(binary).expect(BINARY);
    let mut world = World::around(&binary, Scratch::empty());
    let programs = world.dir.join("bin");
    fs::create_dir(&programs).unwrap();
    symlink(binary, programs.join("galley")).unwrap();
    install(&world, "git").unwrap();
    world.set_env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    world.env.remove("GALLEY_ROOT");
    world.root = world.home.join(".galley");
    world
}

/// Puts a program on the machine's `PATH`. `None` if the test has to be skipped.
pub fn install(world: &World, name: &str) -> Option<()> {
    symlink(tool(name)?, world.dir.join("bin").join(name)).unwrap();
    Some(())
}

pub struct Reader<'a> {
    world: &'a World,
    pub blocks: VecDeque<Block>,
    /// The program that runs a script, with its arguments.
    pub shell: Vec<&'static str>,
    /// What each `sh` block must exit with.
    pub exit: i32,
    /// What the last `sh` block printed.
    pub printed: String,
}

impl<'a> Reader<'a> {
    pub fn new(world: &'a World, blocks: VecDeque<Block>) -> Self {
        assert!(!blocks.is_empty(), "there is nothing to follow");
        Self {
            world,
            blocks,
            shell: vec!["bash"],
            exit: 0,
            printed: String::new(),
        }
    }

    /// Follows the page, and stops before the block that holds `words`.
    #[track_caller]
    pub fn follow_until(&mut self, words: &str) {
        let place = self.blocks.iter().position(|it| it.body.contains(words));
        self.follow(place.unwrap_or_else(|| panic!("no block that is left holds `{words}`")));
    }

    #[track_caller]
    pub fn finish(&mut self) {
        self.follow(self.blocks.len());
    }

    /// Runs a script in the reader's terminal, and gives all that it printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let state = self.world.out.join("terminal");
        let state = state.display();
        let script = format!(
            r#"exec 2>&1
            [ ! -e '{state}' ] || . '{state}'
            remember() {{ printf 'cd %q\n' "$PWD"; export -p; }}
            trap "remember > '{state}'" EXIT
{script}"#
        );
        let mut command = self.world.command(self.shell[0]);
        command.args(&self.shell[1..]).args(["-ec", &script]);
        Running::start(command).wait().exits(self.exit).stdout
    }

    #[track_caller]
    fn follow(&mut self, count: usize) {
        for block in Vec::from_iter(self.blocks.drain(..count)) {
            match block.language.as_str() {
                "sh" => {
                    self.printed = self.run(&block.body);
                    eprintln!("$ {}{}", block.body, self.printed);
                }
                "text" => assert_shown(&block.body, &self.printed),
                _ => self.save(&block),
            }
        }
    }

    fn save(&self, block: &Block) {
        let name = block.prose.rsplit('`').nth(1).expect("a file's name");
        if let Some(kind @ ("environment" | "quality")) = name.strip_suffix(".yaml") {
            let found = self.world.galley(&["profile", "resolve", "-o", "json"]);
            let found = found.exits(0).json();
            let file = found[format!("{kind}_profile_file")].as_str().unwrap();
            replace_keys(Path::new(file), &block.body);
        } else {
            let in_home = name.strip_prefix("~/").map(|it| self.world.home.join(it));
            let file = in_home.unwrap_or_else(|| PathBuf::from(name));
            self.world.write(file, &block.body);
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        if self.world.root.join("daemon.log").exists() {
            let mut stop = self.world.galley_command(&["daemon", "stop", "--force"]);
            let _ = stop.output();
        }
    }
}

/// Adds `yaml` to a file, in place of the top-level keys that both have.
pub fn replace_keys(file: &Path, yaml: &str) {
    let key = |line: &str| {
        let (key, _) = line.split_once(':')?;
        line.starts_with(char::is_alphabetic)
            .then(|| key.to_owned())
    };
    let replaced = Vec::from_iter(yaml.lines().filter_map(key));
    let mut is_kept = true;
    let mut text = String::new();
    for line in fs::read_to_string(file).unwrap().split_inclusive('\n') {
        is_kept = key(line).map_or(is_kept, |key| !replaced.contains(&key));
        if is_kept {
            text += line;
        }
    }
    fs::write(file, text + yaml).unwrap();
}

#[track_caller]
fn assert_shown(shown: &str, printed: &str) {
    let mut rest = printed.lines().map(masked);
    for line in shown.lines().filter(|line| !line.is_empty()) {
        assert!(
            rest.any(|it| it == masked(line)),
            "the page shows\n{line}\nwhich is missing or out of order in\n{printed}"
        );
    }
}

/// A line's words, without what differs from run to run: ids, durations and padding.
fn masked(line: &str) -> Vec<String> {
    let is_duration = |word: &str| {
        word.starts_with(|it: char| it.is_ascii_digit())
            && word.ends_with(['s', 'm'])
            && word.chars().all(|it| "0123456789.ms".contains(it))
    };
    let without_id = |piece: &str| {
        let name = piece.trim_end_matches(|it: char| !it.is_alphanumeric());
        let is_id = name.len() >= 7 && name.chars().all(|it| it.is_ascii_hexdigit());
        match is_id {
            true => piece.replacen(name, "ID", 1),
            false => piece.to_owned(),
        }
    };
    let words = line.split_whitespace().filter(|word| !is_duration(word));
    words
        .map(|word| {
            word.split_inclusive(|it: char| !it.is_alphanumeric())
                .map(without_id)
                .collect()
        })
        .collect()
}
