//! Serves the stand-in for GitHub to a shell script, until standard input is closed.
//!
//! It prints the remote's URL, the path of its bare repository, a `NAME=value` line for each
//! variable that `gh` needs, and an empty line. At the end it writes its pull requests, as JSON, to
//! the file that its one argument names.

use std::{env, fs, io};

use galley_testkit::forge::{StandIn, Vendor};
use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let pulls_file = env::args_os().nth(1).expect("usage: serve_github FILE");
    let forge = StandIn::start(Vendor::GitHub).expect("`gh` is installed");
    println!("{}\n{}", forge.remote_url(), forge.bare().display());
    for (name, value) in forge.env() {
        println!("{name}={value}");
    }
    println!();
    io::copy(&mut io::stdin(), &mut io::sink())?;

    let pulls: Value = forge
        .pulls()
        .iter()
        .map(|pull| json!({"branch": pull.branch, "base": pull.base, "body": pull.body}))
        .collect();
    fs::write(pulls_file, format!("{pulls:#}\n"))
}
