# yaml-language-server: $schema=../../schemas/daemon.schema.json
#
# OpenCode as an agent (npm install -g opencode-ai). Add this to daemon.yaml, then write
# `executor: {cli: opencode}` in a task. The provider, model and key come from OpenCode's own settings.
agents:
  opencode:
    # Reads the prompt from stdin. --auto approves its tools without asking, and there is no sandbox.
    command: [opencode, run, --auto, --title, Galley task]
