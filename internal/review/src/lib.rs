//! Galley's findings ledger, review payloads and gates.
