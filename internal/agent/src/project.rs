//! Giving a project's variables and `PATH` to the commands that an agent runs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use galley_contract::OrLog;

use crate::cli::{Call, Purpose};
use crate::environment::{DEFAULT_PATH, Environment};
use crate::files::if_present;

/// The most bytes that a system reads of a `#!` line.
const MAX_SHEBANG_BYTES: u64 = 512;

impl Call<'_> {
    /// The project's variables, and `PATH` with the project's folders first if it has any.
    ///
    /// A reviewer gets no folder, since the executor may have put programs there.
    pub fn project_variables(&self) -> io::Result<BTreeMap<String, OsString>> {
        let project = self.invocation.project;
        let mut variables: BTreeMap<_, _> = project.variables.iter().cloned().collect();
        if self.purpose == Purpose::Work && !project.path.is_empty() {
            let rest = variables.get("PATH").map(OsString::as_os_str);
            let rest = rest.or(self.environment.get("PATH"));
            let rest = std::env::split_paths(rest.unwrap_or(OsStr::new(DEFAULT_PATH)));
            let path = std::env::join_paths(project.path.iter().cloned().chain(rest));
            variables.insert("PATH".into(), path.map_err(io::Error::other)?);
        }
        Ok(variables)
    }
}

/// A shell script that reads the script `first`, if there is one, and then exports `variables`.
pub(crate) fn export_script(
    first: Option<&OsStr>,
    variables: &BTreeMap<String, OsString>,
) -> io::Result<Vec<u8>> {
    let mut script = Vec::new();
    let mut add_line = |command: &[u8], word: &[u8]| -> io::Result<()> {
        let words = shlex::bytes::try_join([command, word]);
        script.extend(words.map_err(io::Error::other)?);
        script.push(b'\n');
        Ok(())
    };
    if let Some(first) = first {
        add_line(b".", first.as_bytes())?;
    }
    for (name, value) in variables {
        add_line(
            b"export",
            &[name.as_bytes(), b"=", value.as_bytes()].concat(),
        )?;
    }
    Ok(script)
}

/// The interpreter and its arguments for a script that starts with `#!/usr/bin/env NAME`.
///
/// It is looked for on Galley's `PATH`, where `env` would look on the project's.
pub(crate) fn interpreter_of(script: &Path, environment: &Environment) -> Option<Vec<OsString>> {
    if !script.is_file() {
        return None;
    }
    let file = if_present(fs_err::File::open(script), "open an agent's program")?;
    let mut line = Vec::new();
    let read = BufReader::new(file.take(MAX_SHEBANG_BYTES)).read_until(b'\n', &mut line);
    read.or_log("read an agent's program")?;
    let line = String::from_utf8_lossy(line.strip_prefix(b"#!")?);
    let words = shlex::split(&line)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (name, arguments) = match words.as_slice() {
        ["/usr/bin/env" | "/bin/env", "-S", name, arguments @ ..]
        | ["/usr/bin/env" | "/bin/env", name, arguments @ ..] => (name, arguments),
        _ => return None,
    };
    let mut command = vec![environment.find_on_path(name)?.into_os_string()];
    command.extend(arguments.iter().map(OsString::from));
    Some(command)
}
