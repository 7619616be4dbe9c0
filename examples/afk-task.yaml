# yaml-language-server: $schema=../schemas/task.schema.json
#
# A task that uses most keys. Only `goal` is required; docs/task-files.md lists them all.
id: list-csv
status: draft # optional; Galley keeps this line up to date
goal: Add CSV output to `galley task list`, as the attached note describes

acceptance_criteria:
  - id: AC1
    text: "`galley task list --csv` prints a header and one row for each task"
    verification: A test lists two tasks, one with a comma in its goal
    check: cargo run -q -- task list --help | grep -q -e --csv # Galley runs this itself
  - The table and the JSON output are unchanged

files:
  - source: inputs/list-csv.md # relative to this file
    destination: notes/list-csv.md
    description: The columns, and how to quote them
    commit: false # there to be read; never in the diff or the commit

scope:
  cwd: .. # a file dropped straight into tasks/queued needs an absolute or ~ path
  allowed_paths: [cmd, docs]
  forbidden_paths: [.env, "*.pem", .github/workflows]
  allow_secrets: ["cmd/*/tests/fixtures"]
  permission: edit

execution_policy:
  loop_budget: 5
  timeout_ms: 1800000
  max_cost_usd: 10
  max_changed_paths: 50

worktree:
  branch: agent/list-csv

executor:
  cli: claude
  effort: high

supervisor:
  cli: claude

preflight:
  acceptance_skeleton:
    enabled: false

commit_message: Add CSV output to task list
priority: 0
