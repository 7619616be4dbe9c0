# shellcheck shell=bash disable=SC2154
# A task stopped at each step, mostly by killing Galley in the middle of it.
# scripts/record-root.sh reads this file, with $dir, $galley and its functions at hand.

cp "$recorder/agent.sh" "$dir/agent"
mkdir -p "$scratch/bin" "$scratch/aside" "$dir/root" "$dir/shown"
echo "agents: {scripted: {command: [sh, $dir/agent]}}" >"$dir/root/daemon.yaml"

# In the steps where only git runs, this git kills Galley. The trap is then `git ID PATTERN`, and
# the pattern is matched against the task's last event and git's arguments. For two tasks the
# command runs first.
cat >"$scratch/bin/git" <<END
#!/bin/sh
if [ -e "$dir/trap" ] && read -r kind id pattern <"$dir/trap" && [ "\$kind" = git ]; then
    event=\$(tail -n 1 "$dir/root/runs/\$id/events.jsonl" | cut -d '"' -f 10)
    case "\$event \$* " in \$pattern)
        case \$id in committed | release) "$(command -v git)" "\$@" ;; esac
        kill -KILL "\$(cat "$dir/pid")"
        exit 1
    esac
fi
exec "$(command -v git)" "\$@"
END
chmod +x "$scratch/bin/git"

# The stand-in for GitHub serves until its input is closed, and then writes its pull requests.
mkfifo "$scratch/to-forge" "$scratch/from-forge"
"$checkout/target/debug/examples/serve_github" "$dir/pulls.json" \
    <"$scratch/to-forge" >"$scratch/from-forge" &
forge=$!
exec 3>"$scratch/to-forge"
{
    read -r url
    read -r bare
    while read -r setting; do
        [[ -n $setting ]] || break
        export "${setting?}"
    done
} <"$scratch/from-forge"
git config --global "url.$bare.insteadOf" "$url"

new_repository team
git remote add origin "$url"
git push --quiet origin main
agents=$'executor: scripted\nsupervisor: scripted'
printf '%s\n' "$agents" 'pr: {enabled: true, base: main}' >"$(profiles_of team)/environment.yaml"

new_repository repo
profiles=$(profiles_of repo)
printf '%s\n' "$agents" "setup: {commands: [sh $dir/agent set-up]}" >"$profiles/environment.yaml"
echo "required_checks: [{id: unbroken, preferred_commands: [sh $dir/agent check], retries: 0}]" \
    >"$profiles/quality.yaml"

# Usage: queue ID REPOSITORY LOOP_BUDGET [MORE_YAML]
queue() {
    printf '%s\n' "goal: Be $1" "scope: {cwd: $dir/$2}" "execution_policy: {loop_budget: $3}" \
        "${4:-}" >"$dir/$1.yaml"
    "$galley" task queue --move "$dir/$1.yaml"
}

# Usage: start TRAP ARGUMENT...
# Starts Galley in the background, with its pid in $pid and where the traps can read it.
start() {
    echo "$1" >"$dir/trap"
    shift
    PATH=$scratch/bin:$PATH sh -c 'echo $$ >"$0"; exec "$@"' "$dir/pid" "$galley" "$@" 3>&- &
    pid=$!
}

# Waits for the Galley that `start` started, which must have been killed.
await_kill() {
    local code=0
    wait "$pid" || code=$?
    [[ $code == 137 ]] || { echo "the trap $(cat "$dir/trap") did not spring" >&2; exit 1; }
    rm "$dir/trap"
}

# Usage: await_file PATTERN
await_file() {
    for _ in $(seq 600); do
        ! compgen -G "$1" >/dev/null || return 0
        sleep 0.1
    done
    echo "waited in vain for $1" >&2
    exit 1
}

# Takes a task out of the root until the end, so that the next daemon does not resume it.
set_aside() {
    for path in "$dir"/root/{runs/"$1",pulls/"$1",tasks/*/"$1".yaml}; do
        [[ -e $path ]] || continue
        place=$scratch/aside/${path#"$dir/root/"}
        mkdir -p "$(dirname "$place")"
        mv "$path" "$place"
    done
}

# Usage: crash ID TRAP
crash() {
    start "$2" daemon run --once
    await_kill
    set_aside "$1"
}

drain() {
    "$galley" daemon run --once
}

queue sync repo 1
drain
echo later >later.txt
git add later.txt
git commit --quiet --message "Move the base on"
"$galley" task requeue sync --update
"$galley" gc
crash sync 'git sync *merge-tree*'

queue rounds repo 3
drain
"$galley" task dismiss rounds F3 --reason "It is fast enough"
set_aside rounds

queue approved repo 1
drain
start 'git approved * stripspace *' task approve approved --reason "Good enough"
await_kill
set_aside approved

queue configure repo 1
crash configure 'git configure started *'
queue check-out repo 1
crash check-out 'git check-out worktree_planned *'
queue set-up repo 1
crash set-up set-up
queue skeletons repo 1 'preflight: {acceptance_skeleton: {enabled: true}}'
crash skeletons skeletons
queue execute repo 1
crash execute execute
queue executed repo 1
crash executed executed
queue stage repo 1
crash stage 'git stage agent_ran *'
queue check repo 1
crash check check
queue on-base repo 3
crash on-base on-base
queue review repo 1 'supervisor: {reviewers: [{name: tests, cli: scripted}]}'
crash review review
queue disputed repo 2
crash disputed supervise-2
queue commit repo 1
crash commit 'git commit * stripspace *'
queue committed repo 1
crash committed 'git committed * update-ref -m galley HEAD *'

# No program runs in a release. So the files are those of the moment before the task is accepted,
# and the journal is that of a run from there, cut after that event.
queue release repo 1
start 'git release * refs/galley/release/accepted *' daemon run --once
await_kill
cp -Rp "$dir" "$scratch/before"
drain
journal=root/runs/release/events.jsonl
sed '/"event":"accepted"/q' "$dir/$journal" >"$scratch/before/$journal"
rm -rf "$dir"
mv "$scratch/before" "$dir"
cd "$dir/repo" || exit
set_aside release

# The daemon is frozen while it is asked to cancel, and killed before it can.
queue cancelling repo 1
start wait-in-1 daemon run --once
await_file "$dir/waiting"
kill -STOP "$pid"
"$galley" task cancel cancelling &
await_file "$dir/root/runs/cancelling/inbox/*.json"
kill -KILL $! "$pid"
await_kill
rm "$dir/waiting"
set_aside cancelling

queue opened team 1
drain
set_aside opened
queue publish team 1
crash publish 'git publish accepted * push *'

rm "$dir/pid"

queue queued repo 1
cp -R "$scratch/aside/." "$dir/root"

git -C "$bare" bundle create --quiet "$dir/remote.bundle" --branches
exec 3>&-
wait "$forge"

drop_prompts
for file in guard.json git_status.json review_staging.json activity.jsonl push.log; do
    find "$dir/root/runs" -name "$file" -delete
done
find "$dir/root/runs" -name '*.log' -empty -delete
find "$dir/root/runs" -path '*/reviews/patch/*' -delete
rm -rf "$dir"/{repo,team}/.git/worktrees/*/logs "$dir/root/daemons"

# What this version says of the root, for later ones to be compared with.
"$galley" task list -o json >"$dir/listed.json"
for run in "$dir"/root/runs/*; do
    "$galley" task show "${run##*/}" -o json >"$dir/shown/${run##*/}.json"
done
