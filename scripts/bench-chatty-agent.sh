#!/usr/bin/env bash
# Measures the daemon's peak memory while an agent prints a gigabyte: as short lines, and as one line.
#
#   scripts/bench-chatty-agent.sh [MEBIBYTES]
#
# The binary is $GALLEY, or target/release/galley. Exits 1 if the peak passes 100 MB. Linux only: it reads /proc.
set -euo pipefail

size=${1:-1024}
galley=${GALLEY:-$(dirname "$0")/../target/release/galley}
[ -x "$galley" ] || { echo "$galley is missing. Run \`cargo build --release\`, or set GALLEY" >&2; exit 2; }

work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
export HOME=$work GALLEY_ROOT=$work/root GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=$work/gitconfig
git config --global user.name Bench
git config --global user.email bench@example.com
git init -q -b main "$work/repo"
git -C "$work/repo" commit -q --allow-empty -m Start

# Usage: measure NAME COMMAND, where the command prints without end.
measure() {
  cat > "$work/$1.yaml" <<TASK
goal: Talk a lot
scope: {cwd: '$work/repo'}
acceptance_criteria: [{id: AC1, text: It talked, check: test -e talked}]
executor: {cli: command, command: [sh, -c, '$2 | head -c ${size}M; touch talked']}
supervisor: {cli: checks}
TASK
  "$galley" daemon run 2> "$work/daemon.log" &
  local daemon=$! began=$SECONDS peak kept
  "$galley" task queue "$work/$1.yaml" > /dev/null
  "$galley" task wait "$1" > "$work/wait.log" 2>&1 || { cat "$work/wait.log" >&2; exit 1; }
  peak=$(awk '/^VmHWM/ {print int($2 * 1024 / 1e6 + 0.5)}' "/proc/$daemon/status")
  kept=$(du -sm "$GALLEY_ROOT/runs/$1" | cut -f1)
  kill "$daemon"
  wait "$daemon"
  printf '%-12s %s MiB printed in %ss: peak memory %s MB, evidence %s MiB\n' "$1" "$size" $((SECONDS - began)) "$peak" "$kept"
  ((peak <= 100))
}

measure short-lines 'yes "An agent that prints a line of about eighty characters, and then does so again."'
measure one-line 'tr "\0" x < /dev/zero'
