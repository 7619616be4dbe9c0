goal: Be check-out
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}

