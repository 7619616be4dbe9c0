//! The programs that can be agents.

use serde::{Deserialize, Serialize};

/// The program that runs an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cli {
    #[default]
    Claude,
    Codex,
    Glm,
    Kimi,
    Grok,
    /// Any program. `name` is `command`, or its name under `agents:` in daemon.yaml.
    Command {
        name: String,
        argv: Vec<String>,
    },
    /// A program that speaks the Agent Client Protocol. `name` is that of an [`AcpProgram`], or its
    /// name under `agents:` in daemon.yaml.
    Acp {
        name: String,
        argv: Vec<String>,
    },
}

impl Cli {
    /// The name, as it is written after `cli:`.
    pub fn name(&self) -> &str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Glm => "glm",
            Self::Kimi => "kimi",
            Self::Grok => "grok",
            Self::Command { name, .. } | Self::Acp { name, .. } => name,
        }
    }

    /// The program that has to be installed.
    pub fn program(&self) -> &str {
        match self {
            Self::Glm | Self::Kimi => "claude",
            Self::Command { argv, .. } | Self::Acp { argv, .. } => {
                argv.first().map_or("", String::as_str)
            }
            _ => self.name(),
        }
    }

    /// Which of the ACP programs that Galley knows this runs, by the name of its file.
    pub fn acp_program(&self) -> Option<AcpProgram> {
        match self {
            Self::Acp { .. } => AcpProgram::named(self.program().rsplit('/').next()?),
            _ => None,
        }
    }

    /// What a rate limit or a failed login pauses. Unnamed commands share a limit only if they are
    /// the same command.
    pub fn provider(&self) -> String {
        match self {
            Self::Command { name, argv } if name == "command" => {
                format!("command-{}", &crate::digest(argv.join("\0"))[..8])
            }
            _ => self.name().to_owned(),
        }
    }
}

/// An ACP agent that is built in. Galley knows its settings, its logins and its hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AcpProgram {
    Gemini,
    OpenCode,
    Qwen,
}

impl AcpProgram {
    pub const ALL: [Self; 3] = [Self::Gemini, Self::OpenCode, Self::Qwen];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// The name of its program, which is also what is written after `cli:`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Qwen => "qwen",
        }
    }

    /// The npm package that installs it.
    pub fn package(self) -> &'static str {
        match self {
            Self::Gemini => "@google/gemini-cli",
            Self::OpenCode => "opencode-ai",
            Self::Qwen => "@qwen-code/qwen-code",
        }
    }

    /// What its name stands for, unless daemon.yaml defines an agent of that name.
    pub fn cli(self) -> Cli {
        let argument = match self {
            Self::Gemini | Self::Qwen => "--acp",
            Self::OpenCode => "acp",
        };
        Cli::Acp {
            name: self.name().into(),
            argv: vec![self.name().into(), argument.into()],
        }
    }
}
