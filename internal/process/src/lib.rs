//! Runs any program.
