//! Galley's drivers for agent programs, and their prompts.
