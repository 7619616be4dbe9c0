#!/usr/bin/env bash
# Runs many tasks through two daemons that are killed at random moments, then checks that nothing was lost,
# done twice or left running.
#
#   scripts/soak.sh [--short] [--seed N] [--tasks N] [--kills N]
#
# The binary is $GALLEY, or target/debug/galley. The seed fixes the tasks and the pauses between kills; where in
# its work a daemon is hit also depends on the machine. A run that fails keeps its folder.
set -euo pipefail

seed=1 tasks=200 kills=100
while [ $# -gt 0 ]; do
  case $1 in
    --short) tasks=20 kills=10 ;;
    --seed) seed=$2; shift ;;
    --tasks) tasks=$2; shift ;;
    --kills) kills=$2; shift ;;
    *) echo "usage: $0 [--short] [--seed N] [--tasks N] [--kills N]" >&2; exit 2 ;;
  esac
  shift
done

galley=${GALLEY:-$(dirname "$0")/../target/debug/galley}
[ -x "$galley" ] || { echo "$galley is missing. Run \`cargo build\`, or set GALLEY" >&2; exit 2; }
galley=$(cd "$(dirname "$galley")" && pwd)/$(basename "$galley")

work=$(cd "$(mktemp -d "${TMPDIR:-/tmp}/galley-soak.XXXXXX")" && pwd -P)
export HOME=$work GALLEY_ROOT=$work/root GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=$work/gitconfig SOAK=$work
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
repo=$work/repo
daemons=()
trap 'jobs -p | xargs kill -KILL 2> /dev/null || true' EXIT

# Every agent: `agent.sh KIND`. It logs when it starts, and when it has finished beyond doubt.
cat > "$work/agent.sh" <<'AGENT'
set -eu
run="$GALLEY_TASK_ID $GALLEY_ROLE $GALLEY_ATTEMPT"
echo "started $run" >> "$SOAK/runs"
# A stray in a process group of its own, which names this folder on its command line.
set -m
bash -c 'sleep 600; :' "$SOAK/stray" > /dev/null 2>&1 &
set +m
sleep "0.0$((RANDOM % 10))"
if [ "$GALLEY_ROLE" = executor ]; then
  echo "$GALLEY_ATTEMPT" > "$GALLEY_TASK_ID.txt"
  answer='{"status": "completed"}'
elif [ "$1" = strict ] && [ "$GALLEY_ATTEMPT" = 1 ]; then
  answer='{"status": "needs_revision", "summary": "Again", "acceptance": [{"id": "AC1", "status": "not_satisfied"}]}'
else
  answer='{"status": "accepted", "summary": "Good", "acceptance": [{"id": "AC1", "status": "satisfied"}]}'
fi
if [ "$1" = silent ]; then
  # Only its exit code says that it is done, so it has finished only if its daemon lived to see that.
  (sleep 0.1 && kill -0 "$PPID" 2> /dev/null && echo "finished $run" >> "$SOAK/runs") &
else
  echo "$answer" > "$GALLEY_RESULT"
  echo "finished $run" >> "$SOAK/runs"
fi
AGENT

git config --global user.name Soak
git config --global user.email soak@example.com
git init -q -b main "$repo"
git -C "$repo" commit -q --allow-empty -m Start
mkdir -p "$GALLEY_ROOT/tasks/queued"

drop_task() {
  local id=t$1 executor=answering supervisor=lenient
  ((RANDOM % 3)) || executor=silent
  ((RANDOM % 4)) || supervisor=strict
  {
    echo "goal: Write $id.txt"
    echo "status: queued"
    echo "scope: {cwd: '$repo'}"
    echo "priority: $((RANDOM % 3))"
    # No attempt is to spare, so a crash that cost one fails the task.
    echo "execution_policy: {loop_budget: $([ $supervisor = strict ] && echo 2 || echo 1)}"
    echo "executor: {cli: command, command: [bash, '$work/agent.sh', $executor]}"
    echo "supervisor: {cli: command, command: [bash, '$work/agent.sh', $supervisor]}"
    ((RANDOM % 3)) || echo "acceptance_criteria: [{id: AC1, text: It is there, check: test -s $id.txt}]"
    (($1 == 1 || RANDOM % 8)) || echo "depends_on: [t$((1 + RANDOM % ($1 - 1)))]"
  } > "$work/$id.yaml"
  # Dated in the past, so that a new daemon does not wait for it to settle.
  touch -t 202001010000 "$work/$id.yaml"
  mv "$work/$id.yaml" "$GALLEY_ROOT/tasks/queued/"
}

start_daemon() {
  "$galley" daemon run --max-concurrent-tasks 3 --poll-interval 1s >> "$work/daemon-$1.log" 2>&1 &
  daemons[$1]=$!
}

count_files() { find "$GALLEY_ROOT/tasks/$1" -name '*.yaml' 2> /dev/null | wc -l | tr -d ' '; }

# Waits until no more than this many tasks are unfinished. Fails if none ends for two minutes.
wait_for_all_but() {
  local now ended=-1 moved
  while now=$(($(count_files "done") + $(count_files failed))); ((dropped - now > $1)); do
    ((now == ended)) || ended=$now moved=$SECONDS
    ((SECONDS - moved < 120)) || return 1
    sleep 0.3
  done
}

RANDOM=$seed
start_daemon 0
start_daemon 1
dropped=0
for ((kill = 1; kill <= kills; kill++)); do
  # Tasks and kills keep pace with the work, so that even a slow machine is hit in every step.
  wait_for_all_but 10 || break
  while ((dropped * kills < kill * tasks)); do drop_task $((++dropped)); done
  sleep "0.$((RANDOM % 10))$((RANDOM % 10))"
  victim=$((RANDOM % 2))
  kill -KILL "${daemons[victim]}"
  wait "${daemons[victim]}" 2> /dev/null || true
  start_daemon $victim
done
while ((dropped < tasks)); do drop_task $((++dropped)); done

wait_for_all_but 0 || true
kill -TERM "${daemons[@]}"
wait "${daemons[@]}" || true

faults=0
fault() { echo "FAULT: $*" >&2; faults=$((faults + 1)); }

for ((number = 1; number <= tasks; number++)); do
  id=t$number
  grep -qsx 'status: accepted' "$GALLEY_ROOT/tasks/done/$id.yaml" || fault "$id was not accepted"
  accepted=$(grep -c '"event":"accepted"' "$GALLEY_ROOT/runs/$id/events.jsonl" || true)
  commits=$(git -C "$repo" log --format=%B "agent/$id" -- | grep -cx "Galley-Task: $id" || true)
  [ "$accepted $commits" = "1 1" ] || fault "$id was accepted $accepted times, and has $commits commits"
  [ "$(git -C "$repo" show --format= --name-only "agent/$id" --)" = "$id.txt" ] || fault "$id committed other files"
done
[ "$(count_files .)" = "$tasks" ] || fault "there are $(count_files .) task files"

repeated=$(awk '{run = $2 " " $3 " " $4} $1 == "started" && done[run] {print run} $1 == "finished" {done[run] = 1}' "$work/runs")
[ -z "$repeated" ] || fault "finished runs were repeated: $repeated"
git -C "$repo" fsck --strict --no-dangling > "$work/fsck.log" 2>&1 || fault "git fsck: $(cat "$work/fsck.log")"
locks=$(find "$repo/.git" -name '*.lock')
[ -z "$locks" ] || fault "git locks are left: $locks"
processes=$(ps -Aww -o pid= -o args=)
left=$(grep -F "$work" <<< "$processes" || true)
[ -z "$left" ] || fault "processes are left: $left"

recoveries=$(cat "$work"/daemon-?.log | grep -c 'Its daemon died' || true)
((recoveries > 0 || kills == 0)) || fault "no kill interrupted a task, so nothing was tested"
echo "seed $seed: $tasks tasks, $kills kills, $recoveries recoveries, $(grep -c ^started "$work/runs") agent runs, ${SECONDS}s"
if ((faults > 0)); then
  echo "$faults faults; see $work" >&2
  exit 1
fi
rm -rf "$work"
echo "Every task was accepted once, no finished run was repeated, git fsck is clean and no process is left."
