#!/bin/sh
# Posts to Slack when a task ends. It needs curl, and the address of an incoming webhook in
# ~/.config/galley/slack-webhook. (Agents inherit the daemon's variables, so it is not in one.)
# In daemon.yaml:
#
#   notifications:
#     command: ~/bin/notify-slack.sh
set -eu

webhook=$(cat "$HOME/.config/galley/slack-webhook")

# The summary is one line that may hold a model's words. It must not mention anyone, or end the JSON string.
summary=$(printf '%s' "$GALLEY_SUMMARY" | sed 's/[\\"]/\\&/g; s/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')
text="$GALLEY_TASK_ID is $GALLEY_TASK_STATUS\\n$summary\\ngalley task show $GALLEY_TASK_ID"

# On stdin, the address stays out of the process list.
printf 'url = "%s"\n' "$webhook" |
  curl --silent --show-error --fail --max-time 20 --config - \
    --header 'Content-Type: application/json' --data-binary "{\"mrkdwn\": false, \"text\": \"$text\"}"
