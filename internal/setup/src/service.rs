//! The variables that the daemon needs when a service manager starts it, and their private file.
//!
//! A service starts with next to no environment. The file is written so that systemd's
//! `EnvironmentFile` and a POSIX shell read the same values from it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;

use galley_contract::Error;

use crate::Result;
use crate::doctor::KEY_ENDINGS;

const SSH_AGENT: &str = "SSH_AUTH_SOCK";
const LOGINS: [&str; 25] = [
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_MODEL",
    "XAI_API_KEY",
    "GEMINI_API_KEY",
    "GEMINI_MODEL",
    "GOOGLE_GEMINI_BASE_URL",
    "OPENCODE_API_KEY",
    "DASHSCOPE_API_KEY",
    "GH_TOKEN",
    "GH_HOST",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "GITLAB_TOKEN",
    "AZURE_DEVOPS_EXT_PAT",
    "SYSTEM_ACCESSTOKEN",
    SSH_AGENT,
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_CONFIG_GLOBAL",
    "GNUPGHOME",
    "GALLEY_REVIEW_HISTORY",
];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const CERTIFICATES: [&str; 10] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "CODEX_CA_CERTIFICATE",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
];
const USES_A_CLOUD: &str = "CLAUDE_CODE_USE_";
const CLAUDE_PREFIXES: [&str; 4] = [
    "ANTHROPIC_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_CLIENT_",
    USES_A_CLOUD,
];
/// These open a whole cloud account, so they are carried only if Claude Code runs through one.
const CLOUD_PREFIXES: [&str; 5] = ["AWS_", "GOOGLE_", "CLOUD_ML_", "VERTEX_", "AZURE_"];
const SHORT_LIVED: [&str; 2] = ["AWS_SESSION_TOKEN", "SYSTEM_ACCESSTOKEN"];

/// How the file's first line starts. Its version follows.
const HEADER: &str = "# Galley's service environment, version ";
const VERSION: u32 = 1;
/// How the line that lists the file's variables starts.
const NAMES: &str = "# Variables:";

/// The variables to give a service. It is not `Debug`, since it holds secrets.
pub struct ServiceEnvironment {
    variables: BTreeMap<String, String>,
    /// What the service will lack or may lose, with the remedy. No value is ever in one.
    pub warnings: Vec<String>,
}

impl ServiceEnvironment {
    /// Picks the logins, proxies and certificates from `shell`, and those named in `with`. Those
    /// named in `without` are left out.
    pub fn pick(
        shell: impl IntoIterator<Item = (OsString, OsString)>,
        with: &[String],
        without: &[String],
    ) -> Result<Self> {
        let mut set = BTreeMap::new();
        for (name, value) in shell {
            let name = name.to_string_lossy().into_owned();
            if is_variable_name(&name) && !value.is_empty() && !without.contains(&name) {
                set.insert(name, value);
            }
        }
        // What was typed is not repeated, since it may be `NAME=secret`.
        if !with
            .iter()
            .chain(without)
            .all(|name| is_variable_name(name))
        {
            let error = Error::invalid("--with and --without take only a variable's name");
            return Err(error.hint("Export the variable in this shell, and pass its name"));
        }
        if let Some(name) = with.iter().find(|name| !set.contains_key(*name)) {
            let error = Error::invalid(format!("{name} is not set in this shell, or is left out"));
            return Err(error.hint("Export it first"));
        }

        let uses_a_cloud = set.keys().any(|name| name.starts_with(USES_A_CLOUD));
        let mut variables = BTreeMap::new();
        let mut warnings = Vec::new();
        let mut other_keys = Vec::new();
        for (name, value) in set {
            if !is_needed(&name, uses_a_cloud) && !with.contains(&name) {
                if KEY_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                    other_keys.push(name);
                }
                continue;
            }
            let is_unwritable = |character: char| character.is_control() && character != '\n';
            match value.into_string() {
                // launchd gives each service this socket itself, at a new path after each login.
                Ok(value) if name == SSH_AGENT && value.contains("/com.apple.launchd.") => {}
                Ok(value) if !value.contains(is_unwritable) => {
                    warnings.extend(staleness(&name));
                    variables.insert(name, value);
                }
                _ => warnings.push(format!(
                    "{name} is missing, since it has a character that the file cannot hold. Set \
                     it again, then install again."
                )),
            }
        }
        if !other_keys.is_empty() {
            warnings.push(format!(
                "The service will not have {}. If an agent or a check needs one, install again \
                 with `--with NAME`.",
                other_keys.join(", ")
            ));
        }
        if !variables.contains_key(SSH_AGENT) && !cfg!(target_os = "macos") {
            warnings.push(format!(
                "{SSH_AGENT} is missing, so a push or a signature that needs an SSH agent may \
                 fail. If you use one, install again from a shell that has it."
            ));
        }
        Ok(Self {
            variables,
            warnings,
        })
    }

    /// The names of the variables, in order.
    pub fn names(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).collect()
    }

    /// Replaces `file` in one step with one that only its owner can read, and adds a warning if
    /// the old one had variables that the new one lacks.
    pub fn write(&mut self, file: &Path) -> Result<()> {
        let mut lost = names_in(file)?;
        lost.retain(|name| !self.variables.contains_key(name));
        if !lost.is_empty() {
            self.warnings.push(format!(
                "The service had {} and no longer does. To keep one, export it and install again \
                 with `--with NAME`.",
                lost.join(", ")
            ));
        }
        let mut text = format!(
            "{HEADER}{VERSION}\n# `galley daemon install` replaces this file.\n{NAMES} {}\n",
            self.names().join(" ")
        );
        for (name, value) in &self.variables {
            let mut escaped = value.clone();
            for special in ['\\', '"', '$', '`'] {
                escaped = escaped.replace(special, &format!("\\{special}"));
            }
            text += &format!("{name}=\"{escaped}\"\n");
        }
        // A temporary file has mode 0600 from the start.
        let mut new = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(file).map_err(|failure| failure.error)?;
        Ok(())
    }
}

/// The variables that an earlier `file` lists. One of a newer or an unknown form is refused.
fn names_in(file: &Path) -> Result<Vec<String>> {
    let text = match fs_err::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        read => read?,
    };
    if text.lines().next() != Some(&format!("{HEADER}{VERSION}")) {
        let message = format!("this version of Galley did not write {}", file.display());
        return Err(Error::conflict(message).hint("Move it away first"));
    }
    let names = text.lines().find_map(|line| line.strip_prefix(NAMES));
    let names = names.unwrap_or_default().split_whitespace();
    Ok(names.map(String::from).collect())
}

fn is_variable_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    starts_well && name.bytes().all(is_allowed)
}

fn is_needed(name: &str, uses_a_cloud: bool) -> bool {
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    LOGINS.contains(&name)
        || PROXIES.contains(&name.to_uppercase().as_str())
        || CERTIFICATES.contains(&name)
        || has_prefix(&CLAUDE_PREFIXES)
        || uses_a_cloud && has_prefix(&CLOUD_PREFIXES)
}

/// A warning for a variable whose value does not last.
fn staleness(name: &str) -> Option<String> {
    if name == SSH_AGENT {
        Some(format!(
            "{name} may go stale, since most SSH agents get a new socket at each login. Use one \
             with a fixed socket, or install again after you log in."
        ))
    } else if SHORT_LIVED.contains(&name) {
        Some(format!(
            "{name} will go stale, usually within hours. Use a login that lasts."
        ))
    } else {
        None
    }
}
