//! A report's content, apart from how it looks in a terminal or as Markdown.

use galley_contract::one_line;
use galley_review::redact;

use super::style::{CAUTION, COMMAND, FAINT, STRONG, paint};
use super::table::{hang, paragraph};
use super::words;

/// A title, a few lines, and sections of items. Its texts may come from users and models.
pub struct Outline {
    pub title: String,
    pub lead: Vec<String>,
    pub sections: Vec<Section>,
}

/// A heading over its items. One with nothing in it is left out.
#[derive(Default)]
pub struct Section {
    pub heading: &'static str,
    pub items: Vec<Item>,
    pub footer: Option<String>,
    /// A command for all the items, after its label.
    pub command: Option<(&'static str, String)>,
}

/// One thing, with what there is to say of it.
#[derive(Default)]
pub struct Item {
    pub name: String,
    pub title: String,
    /// Short figures, which share a line.
    pub facts: Vec<String>,
    /// A line each, after its label.
    pub details: Vec<(&'static str, String)>,
    /// What to type next.
    pub command: Option<String>,
}

impl Outline {
    pub fn text(&self) -> String {
        let mut text = format!("{}\n", paint(STRONG, &self.title));
        text.extend(self.lead.iter().map(|line| paragraph(line, 0)));
        for section in self.filled_sections() {
            text += &format!("\n{}\n", paint(STRONG, section.heading));
            for item in &section.items {
                let name = format!("  {}  ", paint(STRONG, clean(&item.name)));
                text += &hang(&name, &clean(&item.title));
                if !item.facts.is_empty() {
                    text += &hang("    ", &paint(FAINT, clean(&item.facts.join(" · "))));
                }
                for (label, detail) in &item.details {
                    text += &hang(&format!("    {}: ", paint(CAUTION, label)), &clean(detail));
                }
                if let Some(command) = &item.command {
                    text += &format!("    Next: {}\n", paint(COMMAND, clean(command)));
                }
            }
            text.extend(section.footer.iter().map(|footer| paragraph(footer, 2)));
            if let Some((label, command)) = &section.command {
                text += &format!("  {label}: {}\n", paint(COMMAND, command));
            }
        }
        text
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("# {}\n", self.title);
        text.extend(
            self.lead
                .iter()
                .map(|line| format!("\n{}\n", words::markdown(line))),
        );
        for section in self.filled_sections() {
            text += &format!("\n## {}\n", section.heading);
            if !section.items.is_empty() {
                text.push('\n');
            }
            for item in &section.items {
                text += &format!("- {} {}\n", code(&item.name), words::markdown(&item.title));
                if !item.facts.is_empty() {
                    text += &format!("  - {}\n", words::markdown(&item.facts.join(" · ")));
                }
                for (label, detail) in &item.details {
                    text += &format!("  - **{label}:** {}\n", words::markdown(detail));
                }
                if let Some(command) = &item.command {
                    text += &format!("  - **Next:** {}\n", code(command));
                }
            }
            text.extend(section.footer.iter().map(|footer| format!("\n{footer}\n")));
            if let Some((label, command)) = &section.command {
                text += &format!("\n{label}: {}\n", code(command));
            }
        }
        text
    }

    fn filled_sections(&self) -> impl Iterator<Item = &Section> {
        let sections = self.sections.iter();
        sections.filter(|section| !section.items.is_empty() || section.footer.is_some())
    }
}

/// `text` on one printable line, with no secret in it.
fn clean(text: &str) -> String {
    redact(&one_line(text, usize::MAX)).into_owned()
}

fn code(text: &str) -> String {
    format!("`{}`", clean(text).replace('`', "'"))
}
