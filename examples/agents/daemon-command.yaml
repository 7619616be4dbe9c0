# yaml-language-server: $schema=../../schemas/daemon.schema.json
#
# A program that reads the prompt from stdin, as an agent. Add this to daemon.yaml, then write
# `executor: {cli: opencode-run}` in a task.
agents:
  opencode-run:
    # --auto approves its tools without asking.
    command: [opencode, run, --auto, --title, Galley task]

# Such a program may print nothing until it has finished.
idle_timeout: 1h
