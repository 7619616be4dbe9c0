//! The verifier's prompt.

use std::path::Path;

use galley_contract::VerifierRequest;
use minijinja::context;

use super::markdown::{code, fence};
use super::{findings, render};

/// `top` is the top of the tree, where the findings' paths start.
pub(crate) fn verifier(request: &VerifierRequest, top: &Path) -> String {
    let values = context! {
        goal => fence("markdown", request.goal.trim()),
        top => code(&top.to_string_lossy()),
        patch => code(&request.full_patch.to_string_lossy()),
        findings => findings(&request.findings),
        others => findings(&request.other_findings),
    };
    render(include_str!("../../prompts/verifier.md"), values)
}
