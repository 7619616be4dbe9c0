//! The helper of this crate's tests and benchmark.

fn main() -> std::process::ExitCode {
    galley_sandbox::helper_main(std::env::args_os().skip(1))
}
