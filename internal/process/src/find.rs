//! Finding a program the way a shell does.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// The absolute path of the executable `name` on `PATH`. A name with a slash is taken as a path.
pub fn find_program(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return executable(Path::new(name));
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .find_map(|folder| executable(&folder.join(name)))
}

fn executable(path: &Path) -> Option<PathBuf> {
    if path.is_file() && access(path, Access::EXEC_OK).is_ok() {
        std::path::absolute(path).ok()
    } else {
        None
    }
}
