//! The daemon as a service, in the words of systemd and of launchd.

use std::path::{Path, PathBuf};

/// The words that mark a service's file as Galley's. A file without them is not replaced.
pub const SIGNATURE: &str = "Written by `galley daemon install`, which replaces it when run again.";

/// A script that exports the variables in the file `$0`, then becomes the command that follows.
/// launchd cannot read such a file itself.
const LOAD_AND_RUN: &str = r#"set -a; . "$0"; exec "$@""#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

/// What a service's file has to say. None of its texts holds a control character or a secret.
pub struct Service {
    pub name: String,
    pub program: String,
    pub root: String,
    pub log: String,
    pub environment: Vec<(&'static str, String)>,
    /// The private file that holds the logins, the proxies and the like.
    pub environment_file: String,
    /// How long the manager waits for a stop before it kills the daemon.
    pub stop_seconds: u64,
}

impl Service {
    pub fn file(&self, manager: Manager, home: &Path) -> PathBuf {
        match manager {
            Manager::Systemd => {
                let settings = std::env::var_os("XDG_CONFIG_HOME")
                    .map(PathBuf::from)
                    .filter(|folder| folder.is_absolute());
                settings
                    .unwrap_or_else(|| home.join(".config"))
                    .join(format!("systemd/user/{}.service", self.name))
            }
            Manager::Launchd => home.join(format!("Library/LaunchAgents/{}.plist", self.name)),
        }
    }

    pub fn text(&self, manager: Manager) -> String {
        match manager {
            Manager::Systemd => self.unit(),
            Manager::Launchd => self.property_list(),
        }
    }

    pub fn commands_to_enable(&self, manager: Manager, file: &Path) -> Vec<String> {
        match manager {
            Manager::Systemd => vec![
                "systemctl --user daemon-reload".to_owned(),
                format!("systemctl --user enable --now {}.service", self.name),
                "loginctl enable-linger  # to keep it running after you log out".to_owned(),
            ],
            Manager::Launchd => {
                vec![format!(
                    "launchctl bootstrap gui/$(id -u) {}",
                    shlex::try_quote(&file.to_string_lossy()).unwrap_or_default()
                )]
            }
        }
    }

    fn unit(&self) -> String {
        let quoted = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', r"\\")
                    .replace('"', "\\\"")
                    .replace('%', "%%")
            )
        };
        let variable = |(name, value): &(&str, String)| {
            format!("Environment={}\n", quoted(&format!("{name}={value}")))
        };
        let environment: String = self.environment.iter().map(variable).collect();
        // Variables are expanded in a command's arguments, and nowhere else.
        let program = quoted(&self.program);
        let root = quoted(&self.root.replace('$', "$$"));
        // This setting takes no quotes, and is read as a pattern.
        let mut environment_file = self.environment_file.replace('%', "%%");
        for special in ['\\', '*', '?', '['] {
            environment_file = environment_file.replace(special, &format!("\\{special}"));
        }
        let stop_seconds = self.stop_seconds;
        format!(
            "# {SIGNATURE}
[Unit]
Description=Galley, which runs coding agents from a queue

[Service]
ExecStart={program} daemon run --root {root}
{environment}EnvironmentFile={environment_file}
Restart=on-failure
RestartSec=10
# Only the daemon is told to stop, so that it can let the running steps finish.
KillMode=mixed
TimeoutStopSec={stop_seconds}
# One build that runs out of memory must not stop the other tasks.
OOMPolicy=continue

[Install]
WantedBy=default.target
"
        )
    }

    fn property_list(&self) -> String {
        let string = |text: &str| {
            format!(
                "<string>{}</string>",
                text.replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;")
            )
        };
        let words = [
            "/bin/sh",
            "-c",
            LOAD_AND_RUN,
            &self.environment_file,
            &self.program,
            "daemon",
            "run",
            "--root",
            &self.root,
        ];
        let arguments: String = words
            .iter()
            .map(|word| format!("    {}\n", string(word)))
            .collect();
        let variable =
            |(name, value): &(&str, String)| format!("    <key>{name}</key>{}\n", string(value));
        let environment: String = self.environment.iter().map(variable).collect();
        let label = string(&self.name);
        let log = string(&self.log);
        let stop_seconds = self.stop_seconds;
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {SIGNATURE} -->
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <!-- Without this, launchd throttles the processor and the disk for builds and tests. -->
  <key>ProcessType</key><string>Interactive</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>{stop_seconds}</integer>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
        )
    }
}
