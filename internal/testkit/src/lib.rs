//! Scratch repositories, scripted agents and stand-in servers for Galley's tests.
