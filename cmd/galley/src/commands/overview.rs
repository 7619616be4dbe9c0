use crate::context::{Context, Result};

pub fn run(_: &Context) -> Result {
    Err("see `galley --help`".into())
}
