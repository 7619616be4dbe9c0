//! YAML as a tree of raw scalars, each with its place. Aliases and merge keys are resolved here,
//! within limits.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, Tag};

use super::MAX_DIAGNOSTICS;
use super::syntax::{duplicate, explain, too_deep};
use crate::Diagnostic;

pub(super) const MAX_DEPTH: usize = 64;
/// What aliases may add to a file, in bytes of text plus [`NODE_WEIGHT`] for each node.
const MAX_ALIASED: usize = 1 << 20;
const NODE_WEIGHT: usize = 16;
const MAX_NODES: usize = 100_000;
/// The id that the parser gives a node with no anchor.
const NO_ANCHOR: usize = 0;

/// A scalar, list or mapping, with the bytes of the file that it covers.
pub(crate) struct Node {
    pub span: Range<usize>,
    pub kind: Kind,
    /// Its size and depth with every alias written out.
    weight: usize,
    depth: usize,
}

pub(crate) enum Kind {
    Scalar { text: String, plain: bool },
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

/// A key of a mapping, and its value.
#[derive(Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub span: Range<usize>,
    pub value: Rc<Node>,
    /// It came through `<<`, so it gives way to an earlier entry.
    pub merged: bool,
}

impl Node {
    fn scalar(span: Range<usize>, text: String, plain: bool) -> Self {
        Self {
            span,
            weight: NODE_WEIGHT + text.len(),
            kind: Kind::Scalar { text, plain },
            depth: 0,
        }
    }

    /// Whether this is a null or an empty string, both of which mean "not set".
    pub fn is_unset(&self) -> bool {
        let Kind::Scalar { text, plain } = &self.kind else {
            return false;
        };
        text.trim().is_empty() || *plain && matches!(text.as_str(), "~" | "null" | "Null" | "NULL")
    }

    /// The trimmed text of a scalar that is set.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } if !self.is_unset() => Some(text.trim()),
            _ => None,
        }
    }

    /// The entry for `key` in a mapping, in any letter case.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Kind::Map(entries) = &self.kind else {
            return None;
        };
        entries
            .iter()
            .find(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    /// The text at the end of a path of keys.
    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .try_fold(self, |node, key| Some(&*node.entry(key)?.value))?
            .text()
    }
}

/// The file's one document, if it has one that can be read, and what is wrong with it.
pub(crate) fn parse(text: &str) -> (Option<Rc<Node>>, Vec<Diagnostic>) {
    let mut builder = Builder {
        text,
        ..Builder::default()
    };
    if let Err(diagnostic) = builder.run() {
        builder.errors.push(*diagnostic);
    }
    (builder.root, builder.errors)
}

/// A list or mapping whose end has not come yet.
struct OpenCollection {
    start: usize,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

/// Builds the tree from the parser's events.
#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    /// The start of the document that is being read.
    document: Range<usize>,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Rc<Node>>,
    aliased: usize,
    root: Option<Rc<Node>>,
    errors: Vec<Diagnostic>,
}

impl Builder<'_> {
    fn run(&mut self) -> Result<(), Box<Diagnostic>> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        for (number, event) in Parser::new_from_str_with_options(self.text, options).enumerate() {
            let (event, place) = event.map_err(|error| explain(self.text, &error))?;
            let span = place.byte_range().unwrap_or_default();
            if number > MAX_NODES {
                return Err(Box::new(Diagnostic::at(
                    span,
                    "the file holds too many values",
                    "keep it under 100,000",
                )));
            }
            if let Some(tag) = event.tag() {
                self.check_tag(tag, &place);
            }
            match event {
                Event::DocumentStart { .. } => self.document = span,
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let is_unquoted = matches!(style, ScalarStyle::Plain { .. });
                    let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    // The parser spells a missing value as a null; in an argument list that would
                    // become text.
                    let text = if span.is_empty() && is_unquoted {
                        String::new()
                    } else {
                        value.into_owned()
                    };
                    let node = Node::scalar(span, text, is_unquoted && !is_text);
                    self.attach(Rc::new(node), anchor_id)?;
                }
                Event::Alias { anchor_id, .. } => {
                    let node = self.alias(anchor_id, span)?;
                    self.attach(node, NO_ANCHOR)?;
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    self.check_depth(1, &span)?;
                    self.open.push(OpenCollection {
                        start: span.start,
                        anchor: anchor_id,
                        children: Vec::new(),
                    });
                }
                Event::SequenceEnd { .. } => self.close(span.end, true)?,
                Event::MappingEnd { .. } => self.close(span.end, false)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Finishes the innermost list or mapping, which ends at the byte `end`.
    fn close(&mut self, end: usize, is_list: bool) -> Result<(), Box<Diagnostic>> {
        let Some(open) = self.open.pop() else {
            return Ok(());
        };
        let children = open.children;
        let weight = NODE_WEIGHT + children.iter().map(|child| child.weight).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let kind = if is_list {
            Kind::List(children)
        } else {
            Kind::Map(self.entries(&children))
        };
        let node = Node {
            span: open.start..end.max(open.start),
            kind,
            weight,
            depth,
        };
        self.attach(Rc::new(node), open.anchor)
    }

    /// Gives a finished node to the collection that holds it, or makes it the root.
    fn attach(&mut self, node: Rc<Node>, anchor: usize) -> Result<(), Box<Diagnostic>> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_unset() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                let message = "a second YAML document starts here";
                let fix = "remove the `---`, or give each document a file of its own";
                return Err(Box::new(Diagnostic::at(
                    self.document.clone(),
                    message,
                    fix,
                )));
            }
        }
        Ok(())
    }

    fn note(&mut self, diagnostic: Diagnostic) {
        if self.errors.len() < MAX_DIAGNOSTICS {
            self.errors.push(diagnostic);
        }
    }

    /// Refuses an unknown tag. YAML drops the `!` of `check: ! grep …`, which would turn the
    /// command into its opposite.
    fn check_tag(&mut self, tag: &Tag, place: &Span) {
        let known = ["str", "int", "float", "bool", "null", "seq", "map", "merge"];
        if !known.iter().any(|name| tag.is_yaml_core_schema_tag(name)) {
            let span = place
                .tag_span()
                .unwrap_or(*place)
                .byte_range()
                .unwrap_or_default();
            self.note(Diagnostic::at(
                span,
                "YAML reads a leading `!` as a tag, not as text",
                "put the whole value in quotes",
            ));
        }
    }

    fn check_depth(&self, more: usize, span: &Range<usize>) -> Result<(), Box<Diagnostic>> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(Box::new(too_deep(span.clone())));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<Rc<Node>, Box<Diagnostic>> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(Box::new(Diagnostic::at(
                span,
                "this alias is inside the value that it names",
                "write the value out",
            )));
        };
        self.check_depth(node.depth, &span)?;
        self.aliased += node.weight;
        if self.aliased > MAX_ALIASED {
            return Err(Box::new(Diagnostic::at(
                span,
                "aliases expand the file by over 1 MiB",
                "use fewer aliases of aliases",
            )));
        }
        Ok(node)
    }

    /// A mapping's own entries, then those that it merges in.
    fn entries(&mut self, children: &[Rc<Node>]) -> Vec<Entry> {
        let mut own = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashMap::new();
        for [key, value] in children.as_chunks().0 {
            let span = key.span.clone();
            let Kind::Scalar { text, plain } = &key.kind else {
                self.note(Diagnostic::at(
                    span,
                    "a key must be text",
                    "put quotes around a value that starts with { or [",
                ));
                continue;
            };
            if let Some(&first) = seen.get(text) {
                if self.errors.len() < MAX_DIAGNOSTICS {
                    self.note(duplicate(self.text, text, first, span));
                }
                continue;
            }
            seen.insert(text, span.start);
            if !(*plain && text == "<<") {
                own.push(Entry {
                    key: text.clone(),
                    span,
                    value: value.clone(),
                    merged: false,
                });
                continue;
            }
            let sources = match &value.kind {
                Kind::List(sources) => sources,
                _ => std::slice::from_ref(value),
            };
            for source in sources {
                match &source.kind {
                    Kind::Map(entries) => merged.extend(entries.iter().map(|entry| Entry {
                        merged: true,
                        ..entry.clone()
                    })),
                    _ => self.note(Diagnostic::at(
                        span.clone(),
                        "`<<` can only merge keys",
                        "name a mapping, as in `<<: *defaults`",
                    )),
                }
            }
        }
        own.append(&mut merged);
        own
    }
}
