//! Galley's worktrees, path sets, staging, diffs and commits.
