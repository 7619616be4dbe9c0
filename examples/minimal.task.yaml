# yaml-language-server: $schema=../schemas/task.schema.json
#
# The goal is the one acceptance criterion, and the repository is the one that holds this file.
goal: Fix the spelling mistakes in docs/
