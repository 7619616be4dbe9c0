//! Reading a shell line for the files that it runs.

/// Programs whose first argument is a script.
const INTERPRETERS: &str =
    "sh bash zsh dash python python3 node deno bun ruby perl php pwsh tsx source .";
/// Words that come before the program that really runs.
const WRAPPERS: &str = "env exec time nice sudo timeout command if then elif else while until do ! \
                        { uv poetry pipenv bundle npx run";

/// The words that a shell line runs as a program or as an interpreter's script, in order and with
/// no leading `./`. They are as written, so most are names of programs on PATH.
pub fn files_run_by(command: &str) -> Vec<String> {
    let mut files = Vec::new();
    for words in simple_commands(command) {
        for word in run_by(&words) {
            let file = word.trim_start_matches("./").to_owned();
            if !files.contains(&file) {
                files.push(file);
            }
        }
    }
    files
}

/// The words of each command in a shell line, without their quotes.
pub(crate) fn simple_commands(line: &str) -> impl Iterator<Item = Vec<&str>> {
    let commands = line.split([';', '&', '|', '(', ')', '`', '\n']);
    commands.map(|command| {
        let words = command.split_whitespace();
        let before_comment = words.take_while(|word| !word.starts_with('#'));
        before_comment
            .map(|word| word.trim_matches(['"', '\'']))
            .collect()
    })
}

/// The program of one command, and its script if it is an interpreter.
pub(crate) fn run_by<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut run = Vec::new();
    for word in words.iter().filter(|word| may_be_run(word)) {
        run.push(*word);
        if !lists(INTERPRETERS, program_name(word)) {
            break;
        }
    }
    run
}

/// Whether `word` is other than an option, a variable, a number or a wrapper.
fn may_be_run(word: &str) -> bool {
    let is_number = word
        .trim_end_matches(['s', 'm', 'h'])
        .parse::<u32>()
        .is_ok();
    !(word.is_empty()
        || word.contains(['=', '<', '>'])
        || word.starts_with('-')
        || is_number
        || lists(WRAPPERS, word))
}

/// Whether `word` is among the words of `list`.
pub(crate) fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

pub(crate) fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
