# yaml-language-server: $schema=../schemas/environment.schema.json
#
# How work is done in a repository. Save it as .galley/environment.yaml and commit it,
# or at the path that `galley profile resolve` prints.
id: local

commands: # shown to the agents
  build: cargo build
  test: cargo test --workspace

executor:
  cli: claude
supervisor:
  cli: claude

required_checks:
  shell: auto
  parallel: false # one task's checks at a time, in case they share a port or a database

constraints:
  network: approval_required # enforced after set-up by the sandbox, and otherwise only by Codex
  secrets_policy: never_read_env_files
  destructive_commands: deny

forbidden_paths: [.env, "*.pem"]

setup:
  commands:
    - run: cargo fetch --locked
      why: The executor may have no network
  discover: false

pr:
  enabled: false
  base: main
  draft: false
  fix_ci: false
  comments:
    enabled: true
    reply: true

# Only in your own profile, and not in .galley/:
# land: {auto: true} # put each accepted task on the branch that it started from

worktree:
  cleanup: true
  keep: [target] # the next task starts with a warm build
