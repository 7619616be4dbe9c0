agents: {scripted: {command: [sh, @DIR@/agent]}}
