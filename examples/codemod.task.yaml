# yaml-language-server: $schema=../schemas/task.schema.json
#
# No model and no account: a program makes the change, and checks decide.
# If the program changes nothing, the task stops as no_progress.
goal: Format the Rust sources
acceptance_criteria:
  - text: The formatter has nothing left to change
    check: cargo fmt --all --check
execution_policy:
  loop_budget: 1 # a second run would do the same again
executor:
  cli: command
  command: [cargo, fmt, --all]
supervisor:
  cli: checks
  reviewers: [] # not even the profile's
commit_message: Format the Rust sources
