//! Syntax colours for the lines of a diff: comments, strings, numbers, keywords, types and calls.
//!
//! A diff shows fragments, which no grammar can parse, so this only splits lines into tokens. A
//! wrong guess costs a colour and never a character.

use maud::{Markup, html};

const KEYWORDS: &str = "abstract and as async await begin break case catch class const continue \
    def default defer del do elif else elsif end enum esac except export extends false False fi \
    final finally fn for from fun func function go if impl implements import in interface is \
    lambda let loop match mod module mut namespace new nil None not null or override package \
    pass private protected pub public raise return select self Self static struct super switch \
    then this throw throws trait true True try type typedef typeof undefined unless unsafe use \
    using val var void when where while with yield";
const SQL_KEYWORDS: &str = "add alter and as by column create default delete drop exists from \
    group having if in index insert into is join key left limit not null on or order primary \
    references select set table unique update values where with";
const DATA_KEYWORDS: &str = "true false null";

/// How something starts and ends, its class, and whether it may run over lines.
type Delimited = (&'static str, &'static str, &'static str, bool);

const fn comment(start: &'static str) -> Delimited {
    (start, "\n", "c", false)
}

const fn string(quote: &'static str, spans_lines: bool) -> Delimited {
    (quote, quote, "s", spans_lines)
}

const BLOCK: Delimited = ("/*", "*/", "c", true);
const DOUBLE: Delimited = string("\"", false);
const SINGLE: Delimited = string("'", false);
const CHARACTER: Delimited = ("'\"", "'", "s", false);

const RUST: &[Delimited] = &[comment("//"), BLOCK, CHARACTER, DOUBLE];
const BRACES: &[Delimited] = &[comment("//"), BLOCK, DOUBLE, SINGLE, string("`", true)];
const PYTHON: &[Delimited] = &[
    comment("#"),
    string("\"\"\"", true),
    string("'''", true),
    DOUBLE,
    SINGLE,
];
const HASHES: &[Delimited] = &[comment("#"), DOUBLE, SINGLE];
const DASHES: &[Delimited] = &[comment("--"), BLOCK, DOUBLE, SINGLE];
const STYLES: &[Delimited] = &[BLOCK, DOUBLE, SINGLE];
const TAGS: &[Delimited] = &[("<!--", "-->", "c", true), DOUBLE];

/// Colours one side of a diff, line after line.
#[derive(Clone, Copy)]
pub struct Highlighter {
    delimited: &'static [Delimited],
    keywords: &'static str,
    /// The comment or string that the last line ended in.
    inside: Option<Delimited>,
}

impl Highlighter {
    pub fn for_file(name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name).to_lowercase();
        let (delimited, keywords) = match name.rsplit('.').next().unwrap_or_default() {
            "rs" => (RUST, KEYWORDS),
            "c" | "cc" | "cjs" | "cpp" | "cs" | "dart" | "go" | "h" | "hpp" | "java" | "js"
            | "jsx" | "kt" | "kts" | "mjs" | "php" | "proto" | "scala" | "swift" | "ts" | "tsx"
            | "zig" => (BRACES, KEYWORDS),
            "py" | "pyi" | "ex" | "exs" => (PYTHON, KEYWORDS),
            "bash" | "dockerfile" | "makefile" | "pl" | "r" | "rb" | "sh" | "tf" | "zsh" => {
                (HASHES, KEYWORDS)
            }
            "ini" | "toml" | "yaml" | "yml" => (HASHES, DATA_KEYWORDS),
            "json" | "jsonc" => (BRACES, DATA_KEYWORDS),
            "sql" => (DASHES, SQL_KEYWORDS),
            "lua" => (DASHES, KEYWORDS),
            "css" | "less" | "scss" => (STYLES, DATA_KEYWORDS),
            "html" | "svelte" | "svg" | "vue" | "xml" => (TAGS, DATA_KEYWORDS),
            _ => (&[][..], ""),
        };
        Self {
            delimited,
            keywords,
            inside: None,
        }
    }

    pub fn line(&mut self, text: &str) -> Markup {
        html! { @for (class, token) in self.tokens(text) {
            @if class.is_empty() { (token) } @else { span class=(class) { (token) } }
        } }
    }

    fn tokens<'a>(&mut self, mut rest: &'a str) -> Vec<(&'static str, &'a str)> {
        if self.delimited.is_empty() {
            return vec![("", rest)];
        }
        let mut tokens = Vec::new();
        while let Some(first) = rest.chars().next() {
            let opened = || {
                self.delimited
                    .iter()
                    .find(|it| rest.starts_with(it.0))
                    .map(|it| (*it, it.0.len()))
            };
            let (class, length) =
                if let Some((kind, skip)) = self.inside.map(|kind| (kind, 0)).or_else(opened) {
                    let (_, closer, class, spans_lines) = kind;
                    let end = end_of(rest, skip, closer, class == "s");
                    self.inside = if end.is_none() && spans_lines {
                        Some(kind)
                    } else {
                        None
                    };
                    (class, end.unwrap_or(rest.len()))
                } else if is_word(first) {
                    let (word, after) =
                        rest.split_at(rest.find(|it| !is_word(it)).unwrap_or(rest.len()));
                    (self.class_of(word, after), word.len())
                } else {
                    ("", first.len_utf8())
                };
            let (token, after) = rest.split_at(length);
            tokens.push((class, token));
            rest = after;
        }
        tokens
    }

    fn class_of(&self, word: &str, after: &str) -> &'static str {
        let any_case = self.keywords == SQL_KEYWORDS;
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            "n"
        } else if self
            .keywords
            .split(' ')
            .any(|it| it == word || any_case && it.eq_ignore_ascii_case(word))
        {
            "k"
        } else if self.keywords == DATA_KEYWORDS {
            if after.trim_start().starts_with([':', '=']) {
                "t"
            } else {
                ""
            }
        } else if word.starts_with(char::is_uppercase) {
            "t"
        } else if after.starts_with('(') || after.starts_with("!(") {
            "f"
        } else {
            ""
        }
    }
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Just past the first `closer` from `skip` on.
fn end_of(text: &str, skip: usize, closer: &str, has_escapes: bool) -> Option<usize> {
    let mut characters = text.char_indices().skip_while(|&(at, _)| at < skip);
    while let Some((at, character)) = characters.next() {
        if text[at..].starts_with(closer) {
            return Some(at + closer.len());
        }
        if has_escapes && character == '\\' {
            characters.next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_runs_over_lines_and_a_string_hides_what_is_in_it() {
        let mut highlighter = Highlighter::for_file(b"a.ts");
        let mut coloured = |line| {
            Vec::from_iter(
                highlighter
                    .tokens(line)
                    .into_iter()
                    .filter(|it| !it.0.is_empty()),
            )
        };
        assert_eq!(
            coloured(r#"let é = f("\"//", 1) /* x"#),
            [
                ("k", "let"),
                ("f", "f"),
                ("s", r#""\"//""#),
                ("n", "1"),
                ("c", "/* x")
            ]
        );
        assert_eq!(coloured("if */ Map"), [("c", "if */"), ("t", "Map")]);
    }

    #[test]
    fn no_character_is_lost_and_markup_stays_text() {
        let lines = [
            "<b a='é\\",
            "\"\"\"`/*/",
            "é\\é'\"'#--<!--",
            "",
            "*/ --> ''' \\",
        ];
        for name in ["a.rs", "a.js", "a.py", "a.sql", "a.html", "a.yaml", "a"] {
            let mut highlighter = Highlighter::for_file(name.as_bytes());
            for line in lines {
                assert!(!{ highlighter }.line(line).into_string().contains("<b"));
                assert_eq!(
                    highlighter
                        .tokens(line)
                        .iter()
                        .map(|it| it.1)
                        .collect::<String>(),
                    line
                );
            }
        }
    }
}
