#!/usr/bin/env bash
# Galley's own peak memory while it stages, reviews and commits one large file. git's is not counted.
# Usage: scripts/bench-big-file.sh [GALLEY [MEGABYTES]]
set -euo pipefail

galley=$(realpath "${1:-target/release/galley}")
bytes=$((${2:-200} * 1000 * 1000))
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1
unset XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
git config --global user.name Bench
git config --global user.email bench@example.com

cat > "$scratch/verdict" <<'JSON'
{"status": "accepted", "summary": "Fine.", "reviewed_files": ["big"],
 "acceptance": [{"id": "AC1", "status": "satisfied", "evidence": "It is there."}]}
JSON

# In KiB. Linux keeps the high-water mark; elsewhere this is the present size, so a short peak can be missed.
memory() {
  if [ -d /proc/self ]; then awk '/^VmHWM/ { print $2 }' "/proc/$1/status"; else ps -o rss= -p "$1"; fi
}

measure() {
  local kind=$1 content=$2 folder=$scratch/$1 peak=0 now pid
  git init -q "$folder/repo"
  git -C "$folder/repo" commit -q --allow-empty -m Start
  cat > "$folder/task.yaml" <<YAML
goal: Add a large file
scope: {cwd: "$folder/repo"}
executor: {cli: command, command: [sh, -c, "$content | head -c $bytes > big"]}
supervisor: {cli: command, command: [cat, "$scratch/verdict"]}
YAML
  SECONDS=0
  "$galley" --root "$folder/root" run "$folder/task.yaml" > "$folder/log" 2>&1 &
  pid=$!
  while kill -0 "$pid" 2> /dev/null; do
    now=$(memory "$pid" 2> /dev/null || true)
    peak=$((${now:-0} > peak ? ${now:-0} : peak))
    sleep 0.1
  done
  wait "$pid" || { cat "$folder/log" >&2; exit 1; }
  printf '%-7s %s MB file: peak RSS %s MB, %s s\n' "$kind" $((bytes / 1000000)) $((peak * 1024 / 1000000)) "$SECONDS"
  rm -rf "$folder"
}

measure binary 'cat /dev/urandom'
measure text 'seq -f %060.0f 100000000'
