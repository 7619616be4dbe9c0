//! The fold and the choice of step, with no disk. Every event goes through its stored form.

mod cases;
mod engine;
mod events;
mod random;
mod stored;
