//! Where a path leads, whether or not anything is there yet.

use std::path::{Component, Path, PathBuf};

/// As many as the kernel follows.
const MAX_LINKS: u32 = 40;

/// The absolute `path` with every symlink followed, dangling ones too.
pub fn followed(path: &Path) -> PathBuf {
    walk(PathBuf::new(), path, &mut { MAX_LINKS })
}

/// Like [`followed`], but a symlink at the end stands for itself, as it does for `rm`.
pub fn entry(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(
        || followed(path),
        |(folder, name)| followed(folder).join(name),
    )
}

/// With each `..` taken from the text, as `cd` and the agents' own tools do.
pub fn tidied(path: &Path) -> PathBuf {
    walk(PathBuf::new(), path, &mut 0)
}

fn walk(mut here: PathBuf, path: &Path, links_left: &mut u32) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                here.pop();
            }
            _ => here.push(component),
        }
        if *links_left > 0
            && let Ok(target) = here.read_link()
        {
            *links_left -= 1;
            here.pop();
            here = walk(here, &target, links_left);
        }
    }
    here
}
