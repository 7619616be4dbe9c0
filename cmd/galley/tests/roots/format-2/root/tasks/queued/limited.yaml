goal: Be limited
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}
files: [{source: @DIR@/spec.md, destination: spec.md}]
executor: {cli: command, command: [sh, @DIR@/agent, apart]}
