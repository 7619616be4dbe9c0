# yaml-language-server: $schema=../schemas/task.schema.json
#
# Codex does the work in its sandbox, and Claude Code rules on it.
goal: Add unit tests for the edge cases of `parse_duration`
acceptance_criteria:
  - Zero, fractions, mixed units and a missing unit each have a test
  - text: The tests pass
    check: cargo test -p galley-contract
scope:
  allowed_paths: [internal/contract]
executor:
  cli: codex
  effort: high
supervisor:
  cli: claude
