# yaml-language-server: $schema=../schemas/quality.schema.json
#
# What every change to a repository must pass. Save it as .galley/quality.yaml and commit it,
# or at the path that `galley profile resolve` prints.
id: default

required_checks:
  - id: format
    preferred_commands: [cargo fmt --all --check]
    retries: 0
  - id: tests
    preferred_commands: [cargo test --workspace]
    retries: 1 # a pass on the second run is recorded as flaky
  - id: lint
    preferred_commands: [cargo clippy --workspace -- -D warnings]
    required: false # reviewers see the result, but it sends nothing back

review_dimensions:
  - id: correctness
    weight: 5
    required: true
    pass: The change does what the criteria say, on bad input too
  - id: tests
    weight: 3
    pass: A test would fail if the change were undone

evidence_requirements:
  file_line_references: true
  command_outputs: true

pass_policy:
  blocking_severities: [critical, high, medium]
  min_score: 0
  required_dimensions_must_pass: true
  unresolved_high_findings_allowed: 0
