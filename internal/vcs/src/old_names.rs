//! Names that other crates have yet to stop using.

/// `galley_process::Policy::project_code` withholds these.
pub const FORGE_TOKENS: [&str; 2] = ["AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN"];
