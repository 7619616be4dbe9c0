goal: Make slugs follow the spec
acceptance_criteria:
  - id: case
    text: A slug is in lower case
    check: sh test.sh 'Hello World' hello-world
  - id: punctuation
    text: Punctuation is dropped
    check: sh test.sh 'Hello, World!' hello-world
files:
  - {source: spec.md, destination: docs/spec.md, commit: false}
scope:
  cwd: repo
executor:
  cli: command
  command: [sh, EXECUTOR]
supervisor:
  cli: checks
