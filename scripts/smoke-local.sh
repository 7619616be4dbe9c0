#!/usr/bin/env bash
# Validates, queues and drains one task with the built binary, in a scratch repository and root.
# GALLEY names the binary; without it, the debug build is made and used.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -n ${GALLEY:-} ]] || cargo build --locked --quiet -p galley
galley=${GALLEY:-target/debug/galley}
galley=$(cd "$(dirname "$galley")" && pwd)/$(basename "$galley")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch GALLEY_ROOT=$scratch/root GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=$scratch/.config
git init --quiet --initial-branch=main "$scratch/repo"
cd "$scratch/repo"
git config user.name "Smoke test"
git config user.email smoke@galley.invalid
git commit --quiet --allow-empty --message "Start"

cat >"$scratch/smoke.yaml" <<'END'
goal: Add a greeting
acceptance_criteria:
  - {text: The greeting is there, check: grep -q hello greeting.txt}
executor: {cli: command, command: [sh, -c, echo hello > greeting.txt]}
supervisor: {cli: checks}
END

"$galley" task validate "$scratch/smoke.yaml"
"$galley" task queue "$scratch/smoke.yaml"
"$galley" daemon run --once
"$galley" task wait smoke --timeout 1s
[[ $(git show agent/smoke:greeting.txt) == hello ]]
echo "The smoke test passed."
