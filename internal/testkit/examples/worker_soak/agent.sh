# shellcheck shell=bash
# Every agent of the workers' soak, run as `bash agent.sh KIND`. It logs where it starts, and when
# it has finished beyond doubt.
set -eu
run="$WORKER $GALLEY_TASK_ID $GALLEY_ROLE $GALLEY_ATTEMPT"
file=$GALLEY_TASK_ID-$GALLEY_ATTEMPT.txt
content() { seq -f "$GALLEY_TASK_ID $GALLEY_ATTEMPT %g" 1000; }
rule() { echo "{\"status\": \"$1\", \"summary\": \"Seen\", \"acceptance\": [{\"id\": \"AC1\", \"status\": \"$2\"}]}"; }

echo "started $run" >>"$OUT/runs"
# A stray in a process group of its own, which has to end with its job or its worker.
set -m
bash -c 'sleep 3600; :' "$OUT/stray" >/dev/null 2>&1 &
set +m
seq 1000 | cmp - deps
sleep "$((RANDOM % 2)).$((RANDOM % 10))"

if [ "$GALLEY_ROLE" = executor ]; then
    content >"$file"
    answer='{"status": "completed"}'
elif [ "$1" = strict ] && [ "$GALLEY_ATTEMPT" = 1 ]; then
    answer=$(rule needs_revision not_satisfied)
else
    content | cmp - "$file"
    echo "approved $GALLEY_TASK_ID $(sed -n 's/^  "tree": "\(.*\)",$/\1/p' "$GALLEY_REQUEST")" >>"$OUT/runs"
    answer=$(rule accepted satisfied)
fi
echo "$answer" >"$GALLEY_RESULT"
echo "finished $run" >>"$OUT/runs"
