#!/usr/bin/env bash
# Records a small root, and its repository, as the fixture cmd/galley/tests/roots/NAME.
# Run it once for each release that changes a stored format. A recorded root is never edited or made again.
set -euo pipefail
cd "$(dirname "$0")/.."

fixture=$PWD/cmd/galley/tests/roots/${1:?usage: record-root.sh NAME}
[[ ! -e $fixture ]] || { echo "$fixture is already there" >&2; exit 1; }
cargo build --locked --quiet -p galley
galley=$PWD/target/debug/galley

dir=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$dir"' EXIT
export HOME=$dir GALLEY_ROOT=$dir/root GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=$dir/none
git init --quiet --initial-branch=main --template= "$dir/repo"
cd "$dir/repo"
git config user.name Fixture && git config user.email fixture@galley.invalid
seq 5 >numbers.txt && git add . && git commit --quiet --message Start

# Every agent logs its call, so that a test can tell which runs were repeated.
cat >"$dir/agent" <<'END'
here=$(dirname "$0")
echo "$GALLEY_TASK_ID $GALLEY_ROLE" >>"$here/calls"
ruling='"acceptance": [{"id": "AC1", "status": "satisfied"}]'
case $GALLEY_ROLE:$GALLEY_TASK_ID:$GALLEY_ATTEMPT in
executor:limited:*) [ -e "$here/later" ] || exit 75; cat spec.md >limited.txt ;;
executor:*) echo "$GALLEY_ATTEMPT" >"$GALLEY_TASK_ID.txt" ;;
supervisor:interrupted:*) [ -e "$here/later" ] || { kill -KILL $PPID; exit 1; } ;;
esac
if [ "$GALLEY_ROLE" = executor ]; then
    exit 0
elif grep -q '"F1"' "$GALLEY_REQUEST"; then
    echo "{\"status\": \"accepted\", $ruling, \"fix_verifications\": [{\"id\": \"F1\", \"status\": \"fixed\"}]}"
elif grep -q 'stopped.txt\|mine.txt' "$GALLEY_REQUEST"; then
    echo '{"status": "needs_revision", "findings": [{"severity": "high", "title": "Off by one", "file": "numbers.txt", "line": 2}]}'
else
    echo "{\"status\": \"accepted\", $ruling}"
fi
END
profile=$("$galley" profile resolve --mkdir -o json | sed -n 's/.*"environment_profile_file": "\(.*\)".*/\1/p')
agent="{cli: command, command: [sh, $dir/agent]}"
printf 'executor: %s\nsupervisor: %s\n' "$agent" "$agent" >"$profile"
echo "The spec" >"$dir/spec.md"
task() {
    printf 'goal: Be %s\nscope: {cwd: %s}\nexecution_policy: {loop_budget: 1}\n%s\n' "$1" "$dir/repo" "${2:-}" >"$dir/$1.yaml"
    "$galley" task queue --move "$dir/$1.yaml"
}

task accepted
task stopped
task limited "files: [{source: $dir/spec.md, destination: spec.md}]
executor: {cli: command, command: [sh, $dir/agent, apart]}"
"$galley" daemon run --once
git switch --quiet --create mine && echo 1 >mine.txt
"$galley" review --base main || true
rm mine.txt
"$galley" gc
task interrupted
"$galley" daemon run --once || true

key=$(basename "$(dirname "$profile")")
git gc --quiet
rm -rf "$dir/calls" "$dir/spec.md" "$dir"/root/{daemons,locks,review-runs} "$dir/repo/.git/logs"
cd "$dir"
# Galley never reads these again, and they are most of the bytes.
find root/runs '(' -name prompt.md -o -name work_order.md -o -name request.json -o -name command_plan.json ')' -delete
grep -rlI -e "$dir" -e "$key" . | xargs perl -pi -e "s|\Q$dir\E|\@DIR\@|g; s|\Q$key\E|\@KEY\@|g"
# Git cannot track a path called .git, and the key depends on where the repository is.
find . -depth -name .git -execdir mv .git _git ';'
find . -depth -name "$key" -execdir mv "$key" @KEY@ ';'
mkdir -p "$(dirname "$fixture")"
cp -R "$dir" "$fixture"
