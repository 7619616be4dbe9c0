//! Splitting a shell script into its simple commands. Nothing is run, and any text gives some
//! answer.

/// Nesting beyond this is read as plain text, which keeps the stack small.
const DEEPEST: usize = 32;

#[derive(Debug, Clone, Default)]
pub(super) struct Word {
    /// Without its quotes.
    pub text: String,
    /// False if part of it is only known once the script runs.
    pub is_literal: bool,
}

#[derive(Debug, Default)]
pub(super) struct Simple {
    pub words: Vec<Word>,
    /// The files that its output is redirected to.
    pub outputs: Vec<Word>,
    /// Its here-document.
    pub input: String,
}

#[derive(Debug)]
pub(super) enum Piece {
    Command(Simple),
    /// A subshell starts or ends. A `cd` does not outlast one.
    Enter,
    Leave,
}

pub(super) fn parse(script: &str) -> Vec<Piece> {
    let mut parser = Parser {
        rest: script,
        pieces: Vec::new(),
        depth: 0,
    };
    parser.commands(None);
    parser.pieces
}

struct Parser<'a> {
    rest: &'a str,
    pieces: Vec<Piece>,
    depth: usize,
}

impl Parser<'_> {
    fn commands(&mut self, closer: Option<char>) {
        let mut command = Simple::default();
        // Delimiters of here-documents: this command's, and those of commands earlier on the line,
        // with their places.
        let (mut own, mut awaited) = (Vec::new(), Vec::new());
        loop {
            self.skip_blanks();
            let next = self.rest.chars().next();
            if next == Some('#') {
                self.rest = self.rest.trim_start_matches(|it| it != '\n');
            } else if self.eat("((") {
                self.skip_past("))");
            } else if self.eat("[[ ") {
                self.skip_past("]]");
            } else if self.eat("<(") || self.eat(">(") {
                self.subshell(')');
                command.words.push(Word::default());
            } else if self.redirection(&mut command, &mut own, closer) {
                continue;
            } else if next.is_some_and(|it| !ends_word(it) && Some(it) != closer) {
                command.words.push(self.word(closer));
            } else {
                self.advance();
                awaited.extend(
                    own.drain(..)
                        .map(|delimiter| (self.pieces.len(), delimiter)),
                );
                self.pieces
                    .push(Piece::Command(std::mem::take(&mut command)));
                match next {
                    None => return,
                    _ if next == closer => return,
                    Some('(') => self.subshell(')'),
                    Some('\n') => awaited
                        .drain(..)
                        .for_each(|(place, end)| self.here_document(place, &end)),
                    _ => {}
                }
            }
        }
    }

    fn subshell(&mut self, closer: char) {
        if self.depth < DEEPEST {
            self.depth += 1;
            self.pieces.push(Piece::Enter);
            self.commands(Some(closer));
            self.pieces.push(Piece::Leave);
            self.depth -= 1;
        }
    }

    fn redirection(
        &mut self,
        command: &mut Simple,
        delimiters: &mut Vec<String>,
        closer: Option<char>,
    ) -> bool {
        let operators = [
            "<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">|", ">&", ">",
        ];
        let after_number = self.rest.trim_start_matches(|it: char| it.is_ascii_digit());
        let Some((operator, rest)) = operators
            .iter()
            .find_map(|it| Some((*it, after_number.strip_prefix(it)?)))
        else {
            return false;
        };
        self.rest = rest;
        self.skip_blanks();
        let target = self.word(closer);
        match operator {
            "<<<" => command.input = target.text,
            "<<" | "<<-" => delimiters.push(target.text),
            "<" | "<&" => {}
            ">&" if target
                .text
                .chars()
                .all(|it| it.is_ascii_digit() || it == '-') => {}
            _ => command.outputs.push(target),
        }
        true
    }

    fn here_document(&mut self, place: usize, delimiter: &str) {
        let mut body = String::new();
        for line in self.rest.split_inclusive('\n') {
            self.rest = &self.rest[line.len()..];
            if line.trim_start_matches('\t').trim_end_matches(['\n', '\r']) == delimiter {
                break;
            }
            body += line;
        }
        if let Some(Piece::Command(command)) = self.pieces.get_mut(place) {
            command.input = body;
        }
    }

    fn word(&mut self, closer: Option<char>) -> Word {
        let (mut word, mut quoted) = (
            Word {
                text: String::new(),
                is_literal: true,
            },
            false,
        );
        if self.eat("~") {
            word.is_literal = self
                .rest
                .chars()
                .next()
                .is_none_or(|it| it == '/' || ends_word(it));
            push_home(&mut word);
        }
        while let Some(next) = self
            .rest
            .chars()
            .next()
            .filter(|&it| quoted || !ends_word(it) && Some(it) != closer)
        {
            self.advance();
            match next {
                '"' => quoted = !quoted,
                '\'' if !quoted => word.text += self.skip_past("'"),
                '\\' if quoted && !self.rest.starts_with(['"', '\\', '$', '`', '\n']) => {
                    word.text.push(next)
                }
                '\\' => word.text.extend(self.advance().filter(|&it| it != '\n')),
                '$' if self.eat("{HOME}") || self.rest.starts_with("HOME/") && self.eat("HOME") => {
                    push_home(&mut word)
                }
                '$' | '`' => {
                    self.expansion(next, quoted);
                    word.text.push('$');
                    word.is_literal = false;
                }
                _ => word.text.push(next),
            }
        }
        word
    }

    fn expansion(&mut self, opener: char, quoted: bool) {
        if opener == '`' {
            self.subshell('`');
        } else if self.eat("((") {
            self.skip_past("))");
        } else if self.eat("(") {
            self.subshell(')');
        } else if self.eat("{") {
            self.skip_past("}");
        } else if !quoted && self.eat("'") {
            while let Some(next) = self.advance().filter(|&it| it != '\'') {
                if next == '\\' {
                    self.advance();
                }
            }
        }
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
    }

    /// Gives what came before `end`, or all that is left.
    fn skip_past(&mut self, end: &str) -> &str {
        let skipped;
        (skipped, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        skipped
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn advance(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }
}

fn ends_word(character: char) -> bool {
    " \t\r\n;&|()<>".contains(character)
}

fn push_home(word: &mut Word) {
    match std::env::home_dir() {
        Some(home) => word.text += &home.to_string_lossy(),
        None => word.is_literal = false,
    }
}
