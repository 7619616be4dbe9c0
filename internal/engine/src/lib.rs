//! The steps of a Galley task, the scheduler and the daemon.
