//! The mark by which a process is known to be ours.
//!
//! A mark is one number: a random part for the scope and a counter for the program. Processes
//! inherit it in an environment variable and, on Linux, in a resource limit, which outlasts `env
//! -i`.

use std::sync::atomic::{AtomicU64, Ordering};

/// Lists marks with commas between them, outermost first, since a check may run another Galley.
pub const VARIABLE: &str = "GALLEY_CUSTODY";

const SCOPE_BITS: u32 = 42;
const PROGRAM_BITS: u32 = 20;
const LAST_PROGRAM: u64 = (1 << PROGRAM_BITS) - 1;
const TOKEN_VERSION: &str = "v1-";

/// Every mark is less than this.
pub const CEILING: u64 = 1 << (SCOPE_BITS + PROGRAM_BITS);

/// Names a whole scope, or one program in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark(u64);

impl Mark {
    /// A new scope's mark. The top bit is set so that no limit a person chose looks like one.
    pub fn random() -> Self {
        Self(fastrand::u64(CEILING / 2..CEILING) & !LAST_PROGRAM)
    }

    pub fn next_program(self) -> Self {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        Self(self.0 | (STARTED.fetch_add(1, Ordering::Relaxed) % LAST_PROGRAM + 1))
    }

    pub fn number(self) -> u64 {
        self.0
    }

    /// Whether a process that carries `number` belongs to this scope or program.
    pub fn covers(self, number: u64) -> bool {
        number == self.0 || number & !LAST_PROGRAM == self.0
    }

    /// The value of [`VARIABLE`] for a process with this mark.
    pub fn variable_value(self) -> String {
        match std::env::var(VARIABLE) {
            Ok(outer) if !outer.is_empty() => format!("{outer},{:x}", self.number()),
            _ => format!("{:x}", self.number()),
        }
    }

    /// Whether `entry`, a `NAME=value` from an environment, holds this mark.
    pub fn is_in(self, entry: &[u8]) -> bool {
        let value = entry
            .strip_prefix(VARIABLE.as_bytes())
            .and_then(|rest| rest.strip_prefix(b"="));
        let Some(Ok(value)) = value.map(str::from_utf8) else {
            return false;
        };
        value
            .split(',')
            .any(|hex| u64::from_str_radix(hex, 16).is_ok_and(|number| self.covers(number)))
    }

    pub fn token(self) -> String {
        format!("{TOKEN_VERSION}{:x}", self.0)
    }

    pub fn from_token(token: &str) -> Option<Self> {
        let number = u64::from_str_radix(token.trim().strip_prefix(TOKEN_VERSION)?, 16).ok()?;
        let is_scope = (CEILING / 2..CEILING).contains(&number) && number & LAST_PROGRAM == 0;
        if is_scope { Some(Self(number)) } else { None }
    }
}
