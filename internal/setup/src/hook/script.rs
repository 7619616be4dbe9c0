//! The simple commands of a shell script, from tree-sitter's grammar for bash. Nothing is run, and
//! any text gives some answer.

use std::collections::HashMap;

use galley_contract::OrLog;
use tree_sitter::{Node, Parser};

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

/// What is left to do on the walk through the tree, which may be too deep for recursion.
enum Step<'a> {
    Visit(Node<'a>),
    Emit(Piece),
}

/// The script's pieces, in the order in which a shell would run them.
pub(super) fn parse(script: &str) -> Vec<Piece> {
    // A shell skips these, but the grammar takes one for the end of a quotation.
    let script = &script.replace('\0', "");
    let mut parser = Parser::new();
    let language = tree_sitter_bash::LANGUAGE.into();
    parser.set_language(&language).or_log("load the grammar");
    let Some(tree) = parser.parse(script, None) else {
        return Vec::new();
    };
    let source = Source(script);
    let mut pieces = Vec::new();
    let mut redirects_of: HashMap<usize, Vec<Node>> = HashMap::new();
    let mut steps = vec![Step::Visit(tree.root_node())];
    while let Some(step) = steps.pop() {
        let node = match step {
            Step::Visit(node) => node,
            Step::Emit(piece) => {
                pieces.push(piece);
                continue;
            }
        };
        let mut redirects = redirects_of.remove(&node.id()).unwrap_or_default();
        redirects.extend(field(node, "redirect"));
        let parts = children(node);
        let heir = match node.kind() {
            "redirected_statement" => node.child_by_field_name("body"),
            // The grammar gives these the redirects that a shell gives to their last command.
            "list" | "pipeline" | "negated_command" => parts.last().copied(),
            _ => None,
        };
        if let Some(heir) = heir {
            redirects_of.insert(heir.id(), redirects);
        } else if node.kind() == "command" {
            steps.push(Step::Emit(source.command(node, redirects)));
        } else if !redirects.is_empty() && node.kind() != "heredoc_redirect" {
            pieces.push(source.command(node, redirects));
        }
        if let "subshell" | "command_substitution" | "process_substitution" = node.kind() {
            pieces.push(Piece::Enter);
            steps.push(Step::Emit(Piece::Leave));
        }
        steps.extend(parts.into_iter().rev().map(Step::Visit));
    }
    pieces
}

#[derive(Clone, Copy)]
struct Source<'a>(&'a str);

impl<'a> Source<'a> {
    fn text(self, node: Node) -> &'a str {
        self.0.get(node.byte_range()).unwrap_or_default()
    }

    fn command<'t>(self, node: Node<'t>, mut redirects: Vec<Node<'t>>) -> Piece {
        let mut command = Simple::default();
        let mut words = field(node, "name");
        words.extend(field(node, "argument"));
        while let Some(redirect) = redirects.pop() {
            let parts = children(redirect);
            match redirect.kind() {
                "heredoc_redirect" => {
                    let body = parts.iter().find(|part| part.kind() == "heredoc_body");
                    command.input = body.map_or("", |body| self.text(*body)).to_owned();
                    words.extend(field(redirect, "argument"));
                    redirects.extend(field(redirect, "redirect"));
                }
                "herestring_redirect" => {
                    command.input = parts
                        .last()
                        .map(|it| self.word(*it).text)
                        .unwrap_or_default();
                }
                _ => {
                    // The grammar counts the arguments after a redirect among its destinations.
                    let mut destinations = field(redirect, "destination").into_iter();
                    let target = destinations.next().filter(|it| is_output(redirect, *it));
                    command.outputs.extend(target.map(|it| self.word(it)));
                    words.extend(destinations);
                }
            }
        }
        words.sort_by_key(Node::start_byte);
        command.words = words.into_iter().map(|word| self.word(word)).collect();
        Piece::Command(command)
    }

    /// Of all expansions only the home is known. Each other one becomes `$`.
    fn word(self, node: Node) -> Word {
        const UNKNOWN: &str = "$";
        // This stands for the home until the quotes are gone. The script holds none.
        const HOME: &str = "\0";

        let mut quoted = String::new();
        let mut is_literal = true;
        let mut position = node.start_byte();
        for expansion in expansions(node) {
            let text = self.text(expansion).trim_start();
            quoted += self
                .0
                .get(position..expansion.end_byte() - text.len())
                .unwrap_or_default();
            let is_home = matches!(text, "$HOME" | "${HOME}");
            quoted += if is_home { HOME } else { UNKNOWN };
            is_literal &= is_home;
            position = expansion.end_byte();
        }
        quoted += self.0.get(position..node.end_byte()).unwrap_or_default();
        if let Some(rest) = quoted.strip_prefix('~') {
            is_literal &= rest.is_empty() || rest.starts_with('/');
            quoted = format!("{HOME}{rest}");
        }
        let Some(text) = shlex::split(&quoted).map(|parts| parts.join(" ")) else {
            return Word::default();
        };
        let home = std::env::home_dir();
        Word {
            is_literal: is_literal && (home.is_some() || !text.contains(HOME)),
            text: text.replace(HOME, &home.unwrap_or_default().to_string_lossy()),
        }
    }
}

/// The outermost parts of a word that a shell replaces, from left to right.
fn expansions(word: Node) -> Vec<Node> {
    let mut found = Vec::new();
    let mut pending = vec![word];
    while let Some(node) = pending.pop() {
        let kind = node.kind();
        if kind.ends_with("expansion") || kind.ends_with("substitution") || kind == "ansi_c_string"
        {
            found.push(node);
        } else {
            pending.extend(children(node).into_iter().rev());
        }
    }
    found
}

/// Whether a redirect opens `target` for writing.
fn is_output(redirect: Node, target: Node) -> bool {
    let mut cursor = redirect.walk();
    let operator = redirect.children(&mut cursor).find(|it| !it.is_named());
    match operator.map(|operator| operator.kind()) {
        Some(">&") => target.kind() != "number",
        Some(operator) => operator.contains('>') && operator != ">&-",
        None => false,
    }
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}
