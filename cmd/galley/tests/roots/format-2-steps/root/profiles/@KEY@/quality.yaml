required_checks: [{id: unbroken, preferred_commands: [sh @DIR@/agent check], retries: 0}]
