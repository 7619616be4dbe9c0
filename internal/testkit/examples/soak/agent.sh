# shellcheck shell=bash
# Every agent of the soak, run as `bash agent.sh KIND`. It logs when it starts, and when it has
# finished beyond doubt. Like most programs it syncs nothing, and fails if it cannot write.
set -eu
kind=$1
run="$GALLEY_TASK_ID $GALLEY_ROLE $GALLEY_ATTEMPT"
log() { echo "$*" >>"$OUT/runs"; }
dawdle() { sleep "0.$((RANDOM % 3))$((RANDOM % 10))"; }
content() { seq -f "$GALLEY_TASK_ID $1 %g" 1000; }
ruling() { echo "\"acceptance\": [{\"id\": \"AC1\", \"status\": \"$1\"}]"; }

log "started $run"
# A stray in a process group of its own, which names the soak's folder on its command line.
set -m
bash -c 'sleep 600; :' "$OUT/stray" >/dev/null 2>&1 &
set +m
dawdle

if [ "$GALLEY_ROLE" = executor ]; then
    [ ! -e .galley/quality.yaml ] || seq 1000 | cmp - deps/library
    content "$GALLEY_ATTEMPT" >"$GALLEY_TASK_ID-$GALLEY_ATTEMPT.txt"
    [ ! -e owner.txt ] || echo "$GALLEY_TASK_ID" >owner.txt
    if [ "$kind" = committing ]; then
        { git add --all && git commit --quiet --message "Nobody reviewed this"; } || true
    fi
    dawdle
    answer='{"status": "completed"}'
elif [ "$kind" = strict ] && [ "$GALLEY_ATTEMPT" = 1 ]; then
    answer="{\"status\": \"needs_revision\", \"summary\": \"Again\", $(ruling not_satisfied)}"
else
    # The files that a reviewer can open have to be those of the tree that it is asked about.
    content "$GALLEY_ATTEMPT" | cmp - "$GALLEY_TASK_ID-$GALLEY_ATTEMPT.txt" || log "misled $run"
    tree=$(sed -n 's/^  "tree": "\(.*\)",$/\1/p' "$GALLEY_REQUEST")
    log "approved $GALLEY_TASK_ID $tree"
    answer="{\"status\": \"accepted\", \"summary\": \"Good\", $(ruling satisfied)}"
fi

case $kind in
claude) echo "The files are written." ;;
silent)
    # Only its exit code says that it is done, so it has finished only if its daemon saw that.
    (sleep 0.1 && kill -0 "$PPID" 2>/dev/null && log "finished $run") &
    ;;
*)
    echo "$answer" >"$GALLEY_RESULT"
    log "finished $run"
    ;;
esac
