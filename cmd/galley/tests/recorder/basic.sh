# shellcheck shell=bash disable=SC2154
# An accepted, a stopped, a rate-limited and an interrupted task, and a round of `galley review`.
# scripts/record-root.sh reads this file, with $dir, $galley and its functions at hand.

new_repository repo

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
    fixed='"fix_verifications": [{"id": "F1", "status": "fixed"}]'
    echo "{\"status\": \"accepted\", $ruling, $fixed}"
elif grep -q 'stopped.txt\|mine.txt' "$GALLEY_REQUEST"; then
    finding='{"severity": "high", "title": "Off by one", "file": "numbers.txt", "line": 2}'
    echo "{\"status\": \"needs_revision\", \"findings\": [$finding]}"
else
    echo "{\"status\": \"accepted\", $ruling}"
fi
END
profile=$(profiles_of repo)/environment.yaml
agent="{cli: command, command: [sh, $dir/agent]}"
printf 'executor: %s\nsupervisor: %s\n' "$agent" "$agent" >"$profile"
echo "The spec" >"$dir/spec.md"
task() {
    printf 'goal: Be %s\nscope: {cwd: %s}\nexecution_policy: {loop_budget: 1}\n%s\n' \
        "$1" "$dir/repo" "${2:-}" >"$dir/$1.yaml"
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
rm "$dir/spec.md"
drop_prompts
