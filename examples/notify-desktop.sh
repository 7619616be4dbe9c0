#!/bin/sh
# Shows a desktop notification when a task ends. In daemon.yaml:
#
#   notifications:
#     on: [accepted, pr_opened, failed, needs_supervisor_review]
#     command: ~/bin/notify-desktop.sh
#
# The summary may hold a model's words, so it is only ever passed as an argument.
set -eu

title="Galley: $GALLEY_TASK_ID is $GALLEY_TASK_STATUS"

if command -v notify-send > /dev/null; then
  # Notification servers read the body as markup.
  body=$(printf '%s' "$GALLEY_SUMMARY" | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g')
  notify-send --app-name Galley -- "$title" "$body"
else
  osascript -e 'on run argv' \
    -e 'display notification (item 2 of argv) with title (item 1 of argv)' \
    -e 'end run' "$title" "$GALLEY_SUMMARY"
fi
