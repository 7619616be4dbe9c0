//! Galley's root on disk: queue folders, claims, journals, evidence.
