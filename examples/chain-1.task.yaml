# yaml-language-server: $schema=../schemas/task.schema.json
#
# The first of two tasks. Queue both; chain-2.task.yaml waits for this one.
id: store-labels
goal: Let a task file carry a list of labels, and show them in `task show`
