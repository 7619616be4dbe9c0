//! The variables that a confined program gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use crate::Spec;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

const GENERAL: &[&str] = &[
    "PATH",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "CI",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "GIT_AUTHOR_*",
    "GIT_COMMITTER_*",
    "GIT_CONFIG_NOSYSTEM",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "GOTOOLCHAIN",
];

/// Each of these names a file or a folder, which is made readable as well.
pub(crate) const NAMING_PATHS: &[&str] = &[
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "VOLTA_HOME",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "SDKMAN_DIR",
    "RBENV_ROOT",
    "JAVA_HOME",
    "GOROOT",
    "DOTNET_ROOT",
    "ANDROID_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PLAYWRIGHT_BROWSERS_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
];

const PROXY: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The variables of a sandbox whose proxy, if it has one, listens on `proxy_port`.
pub(crate) fn inside(spec: &Spec, home: &OsStr, tmp: &OsStr, proxy_port: Option<u16>) -> Variables {
    let mut allowed: Vec<&str> = [GENERAL, NAMING_PATHS, &PROXY, &NO_PROXY].concat();
    allowed.extend(spec.pass.iter().map(String::as_str));
    let mut variables = spec.environment.clone();
    variables.retain(|name, _| allowed.iter().any(|pattern| matches(pattern, name)));

    variables.insert("HOME".into(), home.into());
    variables.insert("TMPDIR".into(), tmp.into());
    // A hard link would let an edit in the worktree change the cache.
    variables.insert("UV_LINK_MODE".into(), "copy".into());
    if let Some(port) = proxy_port {
        for name in PROXY {
            variables.insert(name.into(), format!("http://127.0.0.1:{port}").into());
        }
        for name in NO_PROXY {
            variables.insert(name.into(), "localhost,127.0.0.1,::1".into());
        }
    }
    variables
}

fn matches(pattern: &str, name: &OsStr) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.as_encoded_bytes().starts_with(prefix.as_bytes()),
        None => name == pattern,
    }
}
