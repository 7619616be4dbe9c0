# yaml-language-server: $schema=../schemas/daemon.schema.json
#
# Save it as daemon.yaml in Galley's root (~/.galley). The first seven settings show their defaults.
executor: claude
supervisor: claude
max_concurrent_tasks: 2
max_concurrent_per_repo: 0 # no limit
poll_interval: 10s
idle_timeout: 10m
shutdown_timeout: 5m

max_daily_cost_usd: 50
spare_processes: [sccache] # only where the sandbox is off

# Confines agents, set-up, checks and hooks in every repository.
sandbox:
  mode: auto

# A task can now say `executor: {cli: rustfmt}`.
agents:
  rustfmt:
    command: [cargo, fmt, --all]

notifications:
  enabled: false
  on: [failed, needs_supervisor_review]
  command: notify-send "Galley task $GALLEY_TASK_STATUS" "$GALLEY_TASK_ID"
