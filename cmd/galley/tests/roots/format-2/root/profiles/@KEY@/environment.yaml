executor: {cli: command, command: [sh, @DIR@/agent]}
supervisor: {cli: command, command: [sh, @DIR@/agent]}
