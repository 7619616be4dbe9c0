# yaml-language-server: $schema=../../schemas/daemon.schema.json
#
# Agents that speak the Agent Client Protocol. gemini, opencode and qwen need no entry, unless you want other arguments.
# Add this to daemon.yaml, then write `executor: {cli: qwen-openai}` in a task.
agents:
  qwen-openai:
    acp: [qwen, --acp, --auth-type, openai]
