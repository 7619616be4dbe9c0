//! The files that users write, read through the crate's public interface.

mod faults;
mod fuzz;
mod layers;
mod ordinary;
mod paths;
mod project;
mod shipped;
mod task_file;
mod writing;

use std::path::Path;

use galley_config::{DaemonConfig, Document, Format, Profiles, Report, Task, resolve};

fn parse<T: Format>(text: impl AsRef<[u8]>) -> Document<T> {
    Document::parse(Path::new("f.yaml"), text.as_ref())
}

#[track_caller]
fn valid<T: Format>(text: impl AsRef<[u8]>) -> T {
    parse(text).finish().unwrap()
}

/// Everything that `task validate` can find without a disk.
fn validate(text: impl AsRef<[u8]>) -> Report {
    let mut document = parse::<Task>(text);
    if let Some(task) = &document.value {
        for problem in resolve(task, None, &Profiles::default(), &DaemonConfig::default()).problems
        {
            document.error(&problem.path, problem.message, problem.fix);
        }
    }
    document.report
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository().join("examples").join(name)).unwrap()
}

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}
