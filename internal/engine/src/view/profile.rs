//! The settings that a repository's tasks get, each with the file that it comes from.

use std::path::{Path, PathBuf};

use galley_config::{Layer, Report, Setting, effective_settings};
use galley_contract::CommitId;
use serde::Serialize;
use serde_json::Value;

use crate::profiles::{self, ENVIRONMENT, QUALITY};
use crate::services::Services;
use crate::{Result, intake};

/// What is in effect for a task that is queued now and sets nothing itself.
#[derive(Debug, Clone, Serialize)]
pub struct ProfileView {
    pub repo: PathBuf,
    /// The commit that the repository's own profiles were read from.
    pub base: Option<CommitId>,
    pub settings: Vec<SettingView>,
    #[serde(skip)]
    pub warnings: Report,
}

/// One value, and where it is set.
#[derive(Debug, Clone, Serialize)]
pub struct SettingView {
    pub key: String,
    /// Whatever looks like a key or a password is masked.
    pub value: Value,
    /// `root`, `repository`, `daemon` or `default`.
    pub source: &'static str,
    pub file: Option<PathBuf>,
}

pub(crate) fn profile(services: &Services, folder: &Path) -> Result<ProfileView> {
    let root = &services.root;
    let repo = services.repo_at(folder)?;
    let base = intake::default_base(services, &repo)?;
    let (layers, report) = profiles::read(root, &repo, base.as_ref())?;
    if !report.is_valid() {
        return Err(report.into());
    }
    let profile = |name, index| match profiles::file_in_root(root, &repo, name) {
        Some(file) if index == 0 => ("root", Some(file)),
        _ => ("repository", Some(repo.root().join(".galley").join(name))),
    };
    let view = |mut setting: Setting| {
        let (source, file) = match setting.layer {
            Layer::Environment(index) => profile(ENVIRONMENT, index),
            Layer::Quality(index) => profile(QUALITY, index),
            Layer::Daemon => ("daemon", Some(root.config_file())),
            Layer::Default => ("default", None),
        };
        let name = setting.key.rsplit('.').next().unwrap_or_default();
        mask(name, &mut setting.value);
        SettingView {
            key: setting.key,
            value: setting.value,
            source,
            file,
        }
    };
    let settings = effective_settings(&layers, &services.config);
    Ok(ProfileView {
        repo: repo.root().to_owned(),
        base,
        settings: settings.into_iter().map(view).collect(),
        warnings: report,
    })
}

fn mask(name: &str, value: &mut Value) {
    match value {
        Value::String(text) => *text = galley_review::redact_value(name, text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(name, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| mask(name, it)),
        _ => {}
    }
}
