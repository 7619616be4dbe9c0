#!/usr/bin/env bash
# Installs what the tests need and runs them all. Arguments go to `cargo test`.
# A test whose program is missing is skipped with a note; with CI=true it fails instead.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/tools.sh
cargo test --workspace --locked --no-fail-fast "$@"
