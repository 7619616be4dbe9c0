#!/usr/bin/env bash
# Runs many tasks through two daemons while it kills them, cuts the power, fills the disks and
# drops connections. Then it checks that nothing was lost, done twice, committed unreviewed or
# left running.
#
#   scripts/soak.sh [--short] [--seed N] [--tasks N] [--faults N] [--only KIND,...] [--kills N]
#
# GALLEY names the binary; without it, the debug build is made and used. Power cuts and full disks
# need root on Linux. docs/recovery.md has the method and the figures.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)

targets=(--example soak)
[[ -n ${GALLEY:-} ]] || targets+=(--bin galley)
(cd "$top" && cargo build --locked --quiet "${targets[@]}")
GALLEY=${GALLEY:-$top/target/debug/galley} exec "$top/target/debug/examples/soak" "$@"
