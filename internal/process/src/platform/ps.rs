//! The process table as `ps` prints it, for systems without `/proc`.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use super::Process;
use crate::mark::Mark;

/// `flags` must ask for every process, with its environment, at any width.
pub fn list(flags: &str, mark: Mark) -> io::Result<Vec<Process>> {
    let mut ps = Command::new("/bin/ps");
    // In a group of its own, Ctrl-C does not reach it just when it is needed.
    ps.arg(flags).env_clear().process_group(0);
    for column in [
        "pid=", "ppid=", "pgid=", "state=", "time=", "lstart=", "command=",
    ] {
        ps.args(["-o", column]);
    }
    let output = ps.output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "ps failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )));
    }
    Ok(parse_table(&String::from_utf8_lossy(&output.stdout), mark))
}

/// Reads the rows, and takes a process to be marked if any in its group is.
///
/// macOS shows no environment for the system's own programs, such as `/bin/sh`, so a shell is known
/// by what it runs. Each program gets a group of its own, so the group holds nobody else's process.
fn parse_table(rows: &str, mark: Mark) -> Vec<Process> {
    let rows = rows.lines().filter_map(|row| parse_row(row, mark));
    let mut table: Vec<Process> = rows.collect();
    let marked = table.iter().filter(|process| process.marked);
    let groups: HashSet<i32> = marked.map(|process| process.group).collect();
    for process in &mut table {
        process.marked = groups.contains(&process.group);
    }
    table
}

fn parse_row(row: &str, mark: Mark) -> Option<Process> {
    let words: Vec<_> = row.split_whitespace().collect();
    let [pid, parent, group, state, time, rest @ ..] = words.as_slice() else {
        return None;
    };
    // A start time reads like `Fri Dec 25 06:50:03 2026`.
    let (start, command) = rest.split_at_checked(5)?;
    if state.starts_with('Z') {
        return None;
    }
    let mut started = DefaultHasher::new();
    start.hash(&mut started);
    let seconds = time
        .split(':')
        .fold(0.0, |sum, part| sum * 60.0 + part.parse().unwrap_or(0.0));
    Some(Process {
        pid: pid.parse().ok()?,
        parent: parent.parse().ok()?,
        group: group.parse().ok()?,
        marked: command.iter().any(|word| mark.is_in(word.as_bytes())),
        started: started.finish(),
        runnable: state.starts_with('R'),
        cpu: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        reaped_cpu: Duration::ZERO,
        description: command.join(" "),
    })
}

pub fn names(process: &Process) -> Vec<String> {
    // Nothing shows where the arguments end and the environment begins.
    process
        .description
        .split(' ')
        .take(2)
        .filter(|word| !word.contains('='))
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mark::VARIABLE;

    #[test]
    fn reads_a_row_in_the_form_of_macos_and_skips_zombies() {
        let row = |state| {
            format!(
                "  812     1   810 {state}    1:02.50 Tue Mar  3 09:15:00 2026     \
                 /opt/bin/sccache A=b"
            )
        };
        let process = parse_row(&row("R+"), Mark::random()).unwrap();
        assert_eq!(
            (process.pid, process.parent, process.group, process.runnable),
            (812, 1, 810, true)
        );
        assert_eq!(process.cpu, Duration::from_millis(62_500));
        assert_eq!(names(&process), ["/opt/bin/sccache"]);
        assert!(parse_row(&row("Z"), Mark::random()).is_none());
    }

    #[test]
    fn a_shell_whose_environment_is_hidden_is_known_by_its_group() {
        let scope = Mark::random();
        let mark = format!("{VARIABLE}={}", scope.next_program().variable_value());
        let state = "S 0:00.01 Tue Mar  3 09:15:00 2026";
        let rows = format!(
            "810 1 810 {state} /bin/sh -c serve\n\
             811 810 810 {state} /opt/bin/node server.js {mark}\n\
             812 1 810 {state} /usr/bin/tail -f log\n\
             900 1 900 {state} /bin/zsh\n"
        );
        let table = parse_table(&rows, scope);
        let marked: Vec<_> = table.iter().map(|process| process.marked).collect();
        assert_eq!(marked, [true, true, true, false]);
    }

    #[test]
    fn finds_a_marked_process_with_the_real_ps() {
        if galley_testkit::tool("ps").is_none() {
            return;
        }
        let scope = Mark::random();
        let mut child = Command::new("sleep")
            .arg("60")
            .process_group(0)
            .env(VARIABLE, scope.next_program().variable_value())
            .spawn()
            .unwrap();
        let table = list(
            if cfg!(target_os = "linux") {
                "axwwe"
            } else {
                "-axwwE"
            },
            scope,
        );
        child.kill().unwrap();
        child.wait().unwrap();
        let marked: Vec<_> = table
            .unwrap()
            .into_iter()
            .filter(|p| p.marked)
            .map(|p| p.pid as u32)
            .collect();
        assert_eq!(marked, [child.id()]);
    }
}
