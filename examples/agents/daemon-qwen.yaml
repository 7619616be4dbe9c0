# yaml-language-server: $schema=../../schemas/daemon.schema.json
#
# Qwen Code as an agent (npm install -g @qwen-code/qwen-code). Add this to daemon.yaml, then write
# `executor: {cli: qwen}` in a task. The provider, model and key come from Qwen Code's own settings.
agents:
  qwen:
    # Reads the prompt from stdin. `yolo` approves its tools without asking, and there is no sandbox.
    command: [qwen, --approval-mode, yolo]

# It may print nothing until it has finished.
idle_timeout: 1h
