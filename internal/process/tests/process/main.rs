//! Programs and scopes, tried on real processes.

mod awake;
mod background;
mod dialogue;
mod limits;
mod output;
mod policy;
mod strays;

use std::time::Duration;

use galley_process::{Policy, ProcessScope, Program};
use galley_testkit::Scratch;

/// Only a test that is failing waits this long. The scripts' sleeps are longer.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// `stay NAME` becomes a long sleep whose pid is in `$OUT/NAME`; `await NAME` waits for that.
const PRELUDE: &str = r#"
stay() { exec sh -c 'echo $$ > "$0"; exec sleep 90' "$OUT/$1"; }
await() { until [ -s "$OUT/$1" ]; do [ -d "$OUT" ] || exit; sleep 0.01; done; }
"#;

fn bash<'a>(scratch: &Scratch, scope: &ProcessScope, script: &str) -> Program<'a> {
    let mut command = scratch.command("bash");
    command.args(["-c", &format!("{PRELUDE}{script}")]);
    Program::new(command, scope, &Policy::trusted()).timeout(TIME_LIMIT)
}
