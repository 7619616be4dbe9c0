#!/usr/bin/env bash
# Measures a release build of Galley against the shell script that a user would write instead.
# Arguments pick groups: large, small, queue, history, hook. With none, all run, in about a quarter of an hour.
# It needs Linux, a quiet machine and 5 GB under TMPDIR. RUNS sets how many turns each side gets.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo bench --locked --quiet -p galley --bench baseline -- "$@"
