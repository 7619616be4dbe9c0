//! YAML as a tree of raw scalars, each with its place. Aliases and merge keys are resolved here, within limits.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, Tag};

use super::syntax::{duplicate, explain, too_deep};
use super::{Flaw, MAX_FAULTS};

pub(super) const MAX_DEPTH: usize = 64;
/// What aliases may add to a file, in bytes of text plus [`NODE_WEIGHT`] for each node.
const MAX_ALIASED: usize = 1 << 20;
const NODE_WEIGHT: usize = 16;
const MAX_NODES: usize = 100_000;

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

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub span: Range<usize>,
    pub value: Rc<Node>,
    /// It came through `<<`, so it gives way to an earlier entry.
    pub merged: bool,
}

impl Node {
    /// Null and the empty string both mean "not set".
    pub fn is_unset(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, plain }
            if text.trim().is_empty() || *plain && matches!(text.as_str(), "~" | "null" | "Null" | "NULL"))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } if !self.is_unset() => Some(text.trim()),
            _ => None,
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Kind::Map(entries) = &self.kind else {
            return None;
        };
        entries
            .iter()
            .find(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .try_fold(self, |node, key| Some(&*node.entry(key)?.value))?
            .text()
    }
}

/// The file's one document, if it has one that can be read, and what is wrong with it.
pub(crate) fn parse(text: &str) -> (Option<Rc<Node>>, Vec<Flaw>) {
    let mut builder = Builder {
        text,
        ..Builder::default()
    };
    if let Err(flaw) = builder.run() {
        builder.flaws.push(flaw);
    }
    (builder.root, builder.flaws)
}

struct Open {
    start: usize,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
    aliased: usize,
    root: Option<Rc<Node>>,
    flaws: Vec<Flaw>,
}

impl Builder<'_> {
    fn run(&mut self) -> Result<(), Flaw> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let mut document = 0..0;
        for (number, event) in Parser::new_from_str_with_options(self.text, options).enumerate() {
            let (event, place) = event.map_err(|error| explain(self.text, &error))?;
            let span = place.byte_range().unwrap_or_default();
            if number > MAX_NODES {
                return Err(Flaw::new(
                    span,
                    "the file holds too many values",
                    "keep it under 100,000",
                ));
            }
            if let Some(tag) = event.tag() {
                self.check_tag(tag, &place);
            }
            let (node, anchor) = match event {
                Event::DocumentStart { .. } => {
                    document = span;
                    continue;
                }
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    // The parser spells a missing value as a null; in an argument list that would become text.
                    let text = if span.is_empty() && matches!(style, ScalarStyle::Plain { .. }) {
                        String::new()
                    } else {
                        value.into_owned()
                    };
                    let weight = NODE_WEIGHT + text.len();
                    let kind = Kind::Scalar {
                        text,
                        plain: matches!(style, ScalarStyle::Plain { .. }) && !is_text,
                    };
                    (
                        Rc::new(Node {
                            span,
                            kind,
                            weight,
                            depth: 0,
                        }),
                        anchor_id,
                    )
                }
                Event::Alias { anchor_id, .. } => (self.alias(anchor_id, span)?, 0),
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    self.check_depth(1, &span)?;
                    self.open.push(Open {
                        start: span.start,
                        anchor: anchor_id,
                        children: Vec::new(),
                    });
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some(Open {
                        start,
                        anchor,
                        children,
                    }) = self.open.pop()
                    else {
                        continue;
                    };
                    let weight =
                        NODE_WEIGHT + children.iter().map(|child| child.weight).sum::<usize>();
                    let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
                    let is_list = matches!(event, Event::SequenceEnd { .. });
                    let kind = if is_list {
                        Kind::List(children)
                    } else {
                        Kind::Map(self.entries(&children))
                    };
                    (
                        Rc::new(Node {
                            span: start..span.end.max(start),
                            kind,
                            weight,
                            depth,
                        }),
                        anchor,
                    )
                }
                _ => continue,
            };
            if anchor != 0 {
                self.anchors.insert(anchor, node.clone());
            }
            match self.open.last_mut() {
                Some(parent) => parent.children.push(node),
                None if node.is_unset() => {}
                None if self.root.is_none() => self.root = Some(node),
                None => {
                    let fix = "remove the `---`, or give each document a file of its own";
                    return Err(Flaw::new(
                        document,
                        "a second YAML document starts here",
                        fix,
                    ));
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, flaw: Flaw) {
        if self.flaws.len() < MAX_FAULTS {
            self.flaws.push(flaw);
        }
    }

    /// YAML drops the `!` of `check: ! grep …`, which would turn the command into its opposite.
    fn check_tag(&mut self, tag: &Tag, place: &Span) {
        if !["str", "int", "float", "bool", "null", "seq", "map", "merge"]
            .iter()
            .any(|name| tag.is_yaml_core_schema_tag(name))
        {
            let span = place
                .tag_span()
                .unwrap_or(*place)
                .byte_range()
                .unwrap_or_default();
            self.note(Flaw::new(
                span,
                "YAML reads a leading `!` as a tag, not as text",
                "put the whole value in quotes",
            ));
        }
    }

    fn check_depth(&self, more: usize, span: &Range<usize>) -> Result<(), Flaw> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(too_deep(span.clone()));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<Rc<Node>, Flaw> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(Flaw::new(
                span,
                "this alias is inside the value that it names",
                "write the value out",
            ));
        };
        self.check_depth(node.depth, &span)?;
        self.aliased += node.weight;
        if self.aliased > MAX_ALIASED {
            return Err(Flaw::new(
                span,
                "aliases expand the file by over 1 MiB",
                "use fewer aliases of aliases",
            ));
        }
        Ok(node)
    }

    /// A mapping's own entries, then those that it merges in.
    fn entries(&mut self, children: &[Rc<Node>]) -> Vec<Entry> {
        let (mut own, mut merged, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
        for [key, value] in children.as_chunks().0 {
            let span = key.span.clone();
            let Kind::Scalar { text, plain } = &key.kind else {
                self.note(Flaw::new(
                    span,
                    "a key must be text",
                    "put quotes around a value that starts with { or [",
                ));
                continue;
            };
            if let Some(&first) = seen.get(text) {
                if self.flaws.len() < MAX_FAULTS {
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
            for source in if let Kind::List(sources) = &value.kind {
                sources
            } else {
                std::slice::from_ref(value)
            } {
                match &source.kind {
                    Kind::Map(entries) => merged.extend(entries.iter().map(|entry| Entry {
                        merged: true,
                        ..entry.clone()
                    })),
                    _ => self.note(Flaw::new(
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
