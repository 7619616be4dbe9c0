//! Keeping the machine awake while there is work.

use std::process::{Child, Command, Stdio};

use crate::{find_program, platform};

/// Holds off the machine's sleep until it is dropped. Does nothing where the system offers no way.
#[derive(Debug)]
#[must_use = "the machine may sleep again as soon as this is dropped"]
pub struct KeepAwake(Option<Child>);

impl KeepAwake {
    pub fn start() -> Self {
        let (program, args) = platform::INHIBITOR;
        Self(find_program(program).and_then(|program| {
            // The inhibitor lasts as long as `cat`, which ends when our end of its input closes,
            // however we die.
            let mut command = Command::new(program);
            command
                .args(args)
                .arg("cat")
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            platform::spawn(&mut command, None).ok()
        }))
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(inhibitor) = &mut self.0 {
            let _ = inhibitor.kill();
            let _ = inhibitor.wait();
        }
    }
}
