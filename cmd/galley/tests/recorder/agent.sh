# shellcheck shell=sh
# Every agent, the set-up and the check of a root whose name ends in -steps.
# While the root is recorded, the file `trap` names the point at which this kills Galley.
here=$(dirname "$0")
id=${GALLEY_TASK_ID-}
trap_point=$(cat "$here/trap" 2>/dev/null)

stop_at() {
    [ "$trap_point" = "$1" ] || return 0
    kill -KILL "$(cat "$here/pid")"
    exit 1
}

case ${1-} in
set-up)
    stop_at set-up
    exit 0
    ;;
check)
    stop_at check
    [ -e on-base.txt ] || stop_at on-base
    [ ! -e broken ]
    exit
    ;;
esac

# A test reads this to tell which runs were repeated.
echo "$id $GALLEY_ROLE $GALLEY_ATTEMPT" >>"$here/calls"

answer() {
    echo "$1" >"$GALLEY_RESULT"
}

decline() {
    answer '{"status": "completed", "declined_findings": [{"id": "'"$1"'", "reason": "Meant"}]}'
}

# Usage: finding LINE TITLE
finding() {
    echo '{"severity": "high", "file": "numbers.txt", "line": '"$1"', "title": "'"$2"'"}'
}

# Usage: ruling FINDING STATUS
ruling() {
    echo '{"id": "'"$1"'", "status": "'"$2"'", "reason": "As scripted"}'
}

# Usage: revise FINDINGS [RULINGS]
revise() {
    answer '{"status": "needs_revision", "findings": ['"$1"'], "fix_verifications": ['"${2-}"']}'
}

# Usage: accept [RULINGS]
accept() {
    criteria='"acceptance": [{"id": "AC1", "status": "satisfied"}]'
    answer '{"status": "accepted", '"$criteria"', "fix_verifications": ['"${1-}"']}'
}

execute() {
    [ "$id:$GALLEY_ATTEMPT" = disputed:2 ] || echo "$GALLEY_ATTEMPT" >"$id.txt"
    stop_at execute
    if [ "$trap_point" = "wait-in-$GALLEY_ATTEMPT" ]; then
        touch "$here/waiting"
        while [ -e "$here/trap" ]; do sleep 0.1; done
    fi
    case $id:$GALLEY_ATTEMPT in
    on-base:[12]) touch broken ;;
    on-base:3) rm broken ;;
    rounds:2 | disputed:2) decline F1 ;;
    rounds:3) decline F4 ;;
    executed:1) answer '{"status": "completed", "summary": "Done before the crash"}' ;;
    esac
    stop_at executed
}

supervise() {
    stop_at "supervise-$GALLEY_ATTEMPT"
    standing="$(ruling F3 still_present)"
    case $id:$GALLEY_ATTEMPT in
    approved:1 | stuck:1 | disputed:1) revise "$(finding 2 'Off by one')" ;;
    disputed:2) accept "$(ruling F1 dismissed)" ;;
    rounds:1)
        revise "$(finding 1 'Off by one'), $(finding 3 'Leaks a file'), $(finding 5 'Too slow')"
        ;;
    rounds:2)
        rulings="$(ruling F1 dismissed), $(ruling F2 fixed), $standing"
        revise "$(finding 4 'Typo in a name')" "$rulings"
        ;;
    rounds:3) revise "" "$standing, $(ruling F4 still_present)" ;;
    rounds:4) accept "$(ruling F4 fixed)" ;;
    *) accept ;;
    esac
}

review() {
    if [ "$trap_point" = review ]; then
        until grep -q '"reviewed"' "$here/root/runs/$id/events.jsonl"; do sleep 0.1; done
    fi
    stop_at review
    accept
}

case $GALLEY_ROLE in
executor) execute ;;
supervisor) supervise ;;
reviewer) review ;;
skeleton)
    echo AC1 >skeleton.txt
    stop_at skeletons
    ;;
esac
