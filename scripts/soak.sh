#!/usr/bin/env bash
# Runs many tasks through two daemons while it kills them, cuts the power, fills the disks and
# drops connections. Then it checks that nothing was lost, done twice, committed unreviewed or
# left running.
#
#   scripts/soak.sh [--short] [--seed N] [--tasks N] [--faults N] [--only KIND,...] [--kills N]
#   scripts/soak.sh --workers [--short] [--seed N] [--tasks N] [--faults N]
#
# With --workers, the tasks run on three workers in networks of their own, and it is they, the
# daemon and Temporal that are killed. docs/workers.md has that method.
#
# GALLEY names the binary; without it, the debug build is made and used. Power cuts and full disks
# need root on Linux. docs/testing.md has the method and the figures.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)

if [[ " $* " == *" --workers "* ]]; then
    (cd "$top" && cargo build --locked --quiet --workspace --bins --example worker_soak)
    GALLEY_WORKER=$top/target/debug/galley-worker exec "$top/target/debug/examples/worker_soak" "$@"
fi

targets=(--example soak)
[[ -n ${GALLEY:-} ]] || targets+=(--bin galley)
# CI has built the whole workspace, and a part of it would have other features and be built again.
[[ ${CI:-} != true ]] || targets+=(--workspace)
(cd "$top" && cargo build --locked --quiet "${targets[@]}")
GALLEY=${GALLEY:-$top/target/debug/galley} exec "$top/target/debug/examples/soak" "$@"
