//! A file's faults, each with its lines and a fix.

use galley_config::{Diagnostic, Report};
use galley_contract::{OrLog, count, printable};
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Severity,
};

/// A line longer than this, as in a minified file, would fill the screen.
const MAX_SHOWN_LINE: usize = 400;
/// What stands before a line of the file: its number and a rule.
const GUTTER: usize = 7;

pub fn faults(report: &Report) -> String {
    let mut theme = GraphicalTheme::unicode();
    theme.styles = miette::ThemeStyles::ansi();
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_width(super::width().unwrap_or(10_000))
        .with_context_lines(1)
        .with_break_words(false);
    let errors = report.errors.iter().map(|fault| (fault, Severity::Error));
    let mut text = String::new();
    for (fault, severity) in errors.chain(
        report
            .warnings
            .iter()
            .map(|fault| (fault, Severity::Warning)),
    ) {
        handler
            .render_report(&mut text, diagnostic(fault, severity).as_ref())
            .or_log("render a fault");
        text.push('\n');
    }
    if !report.is_valid() {
        text += &format!("{} to fix.\n", count(report.errors.len(), "error"));
    }
    text
}

fn diagnostic(fault: &Diagnostic, severity: Severity) -> miette::Report {
    let plain = |message: &str| {
        MietteDiagnostic::new(printable(message))
            .with_severity(severity)
            .with_help(printable(&fault.fix))
    };
    // Under a line that the terminal folds, the mark would point at the wrong place.
    let longest = super::width().map_or(MAX_SHOWN_LINE, |columns| columns.saturating_sub(GUTTER));
    let mut shown_lines = fault
        .source
        .lines()
        .skip(fault.line.saturating_sub(2))
        .take(3);
    if fault.source.get(fault.span.clone()).is_none()
        || fault.source.is_empty()
        || shown_lines.any(|line| super::table::width(line) > longest)
    {
        return plain(&fault.to_string()).into();
    }
    // Replaced byte for byte, so that the span still points at the same place.
    let blank = |character: char| {
        if character.is_control() && !character.is_ascii_whitespace() {
            "?".repeat(character.len_utf8())
        } else {
            character.into()
        }
    };
    let source = NamedSource::new(
        printable(&fault.file),
        fault.source.chars().map(blank).collect::<String>(),
    );
    miette::Report::new(
        plain(&fault.message).with_label(LabeledSpan::underline(fault.span.clone())),
    )
    .with_source_code(source)
}
