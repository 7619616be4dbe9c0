executor: scripted
supervisor: scripted
setup: {commands: [sh @DIR@/agent set-up]}
