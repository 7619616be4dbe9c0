#!/usr/bin/env bash
# Measures what Galley sends a reviewer over five rounds of small fixes to a 100 KB change, against sending the whole
# diff each round. It counts every byte of the reviewer's prompt and arguments, and fails above 15% from round 2 on.
# GALLEY names the binary; without it, the debug build is made and used.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -n ${GALLEY:-} ]] || cargo build --locked --quiet -p galley
galley=${GALLEY:-target/debug/galley}
galley=$(cd "$(dirname "$galley")" && pwd)/$(basename "$galley")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/bin"
isolated() {
  env -i PATH="$scratch/bin:$PATH" HOME="$scratch" GALLEY_ROOT="$scratch/root" GIT_CONFIG_NOSYSTEM=1 SENT="$scratch/sent" "$@"
}
isolated git config --global user.name Benchmark
isolated git config --global user.email benchmark@galley.invalid
isolated git init --quiet --initial-branch=main "$scratch/repo"
isolated git -C "$scratch/repo" commit --quiet --allow-empty --message Start

# Twenty files of 5 KB; then ten lines of one of them in each round.
cat >"$scratch/bin/executor" <<'END'
#!/usr/bin/env bash
set -eu
if ((GALLEY_ATTEMPT == 1)); then
  for part in $(seq 20); do
    seq -f "let total_%g = weigh(&orders[$part], rate, limit)?;" 100 >"part_$part.rs"
  done
else
  sed -i.old '41,50s/weigh/weigh_checked/' "part_$((GALLEY_ATTEMPT - 1)).rs" && rm ./*.old
fi
END

# Raises one finding a round and confirms the last one's fix. As `claude`, it has a conversation to resume.
cat >"$scratch/bin/reviewer" <<'END'
#!/usr/bin/env bash
set -eu
round=$GALLEY_ATTEMPT
resumed=no && [[ " $* " == *" --resume "* ]] && resumed=yes
echo "$round $({ printf %s "$*"; cat; } | wc -c) $resumed" >>"$SENT-$GALLEY_TASK_ID"
detail="When the limit is zero, weigh divides by it and the whole batch fails with no message. Any order that has no \
items gets there. Use weigh_checked for these ten totals, and return an error that names the order."
finding='{"file":"part_'$round'.rs","line":45,"severity":"high","title":"Division by a zero limit","detail":"'$detail'"}'
status=needs_revision met=not_satisfied
((round < 5)) || status=accepted met=satisfied finding=
answer='{"status":"'$status'","findings":['$finding'],"fix_verifications":[{"id":"F'$((round - 1))'","status":"fixed"}],'
answer+='"acceptance":[{"id":"AC1","status":"'$met'","evidence":"Every total in the twenty parts was read."}]}'
if [[ $0 == */claude ]]; then
  echo '{"type":"system","subtype":"init","session_id":"benchmark"}'
  echo '{"type":"assistant","message":{"id":"reply","content":[]}}'
  echo '{"type":"result","subtype":"success","is_error":false,"structured_output":'"$answer"'}'
else
  echo "$answer"
fi
END
chmod +x "$scratch"/bin/*
ln -s reviewer "$scratch/bin/claude"

# Usage: measure TASK SUPERVISOR IS_RESUMED
measure() {
  cat >"$scratch/$1.yaml" <<END
goal: Weigh every order
scope: {cwd: $scratch/repo}
executor: {cli: command, command: [executor]}
supervisor: $2
END
  isolated "$galley" run "$scratch/$1.yaml" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && return 1; }
  local round bytes resumed diff sent=0 whole=0
  printf '\n%s\n%5s %10s %12s\n' "$1" round sent "whole diff"
  while read -r round bytes resumed; do
    diff=$(wc -c <"$scratch/root/runs/$1/attempt-$round/diff.patch")
    printf '%5d %10d %12d\n' "$round" "$bytes" $((diff))
    ((round > 1)) || continue
    [[ $resumed == "$3" ]] || { echo "Round $round: resumed is $resumed, and should be $3." >&2 && return 1; }
    sent=$((sent + bytes)) whole=$((whole + diff))
  done <"$scratch/sent-$1"
  printf 'From round 2 on: %d of %d bytes, %d.%d%%\n' $sent $whole $((sent * 100 / whole)) $((sent * 1000 / whole % 10))
  ((sent * 100 <= whole * 15))
}

measure not-resumed '{cli: command, command: [reviewer]}' no
measure resumed '{cli: claude}' yes
echo
echo "A resumed program also sends its own conversation to its model service again, which is not counted here."
