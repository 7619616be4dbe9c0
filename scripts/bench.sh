#!/usr/bin/env bash
# Measures a release build of Galley against the shell script that a user would write instead.
# Arguments pick groups: small, medium, steps, landing, blocked, hook, queue, history, large. With none, all run.
# It needs Linux, a quiet machine and 5 GB under TMPDIR. RUNS sets how many turns each side gets.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo bench --locked --quiet -p galley --bench baseline -- "$@"
