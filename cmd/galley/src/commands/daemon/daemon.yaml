# Galley's settings for every repository. Each key is optional; the first seven show their defaults.
# A running daemon reads this file again when it changes, and keeps its last good settings if it has errors.

# Who does the work and who rules on it, unless a task or a profile says otherwise.
executor: claude
supervisor: claude

# How many tasks a daemon runs at once: in all, and in one repository (0 is no limit).
max_concurrent_tasks: 2
max_concurrent_per_repo: 0

# How often to look at pull requests and rescan the queue. New tasks do not wait for this.
poll_interval: 10s

# An agent that is silent this long, outside a tool call, is stopped.
idle_timeout: 10m

# How long `galley daemon stop` lets the running steps finish.
shutdown_timeout: 5m

# No agent starts once a day's metered runs have cost this much.
# max_daily_cost_usd: 50

# Confines agents, set-up, checks and hooks in every repository.
# sandbox: {mode: auto}

# Other machines that run the agents and the checks, through Temporal.
# workers: {temporal: {address: "localhost:7243"}, remote: "git@example.com:team/app.git"}

# Shared build servers that may outlive a step, where the sandbox is off.
# spare_processes: [sccache]

# Keys for `cli: glm` and `cli: kimi`. Each goes to its own provider only.
# glm_api_key: your-key
# kimi_api_key: your-key

# Programs that a task can name as its `cli`. A `command` has the prompt on stdin.
# An `acp` program speaks the Agent Client Protocol. gemini, opencode and qwen are built in.
# agents:
#   aider: {command: [aider, --yes, --message-file, /dev/stdin]}
#   mine: {acp: [my-agent, --acp]}

# A command to run when a task ends with one of these statuses.
# notifications:
#   on: [failed, needs_supervisor_review]
#   command: ~/bin/notify-desktop.sh
