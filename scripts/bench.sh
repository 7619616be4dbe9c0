#!/usr/bin/env bash
# Measures a release build of Galley against the shell script that a user would write instead.
# Arguments pick groups: small, medium, steps, landing, blocked, hook, queue, history, large. With none, all run.
# It needs Linux, a quiet machine and 5 GB under TMPDIR. RUNS sets how many turns each side gets.
#
# `scripts/bench.sh workers` measures jobs on workers instead. With PROFILE=dev that uses the debug build.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $* == workers ]]; then
    profile=${PROFILE:-release}
    built=$PWD/target/${profile/#dev/debug}
    scripts/tools.sh
    cargo build --locked --quiet --profile "$profile" --workspace --bins --example worker_bench
    GALLEY_WORKER=$built/galley-worker exec "$built/examples/worker_bench"
fi

cargo bench --locked --quiet -p galley --bench baseline -- "$@"
