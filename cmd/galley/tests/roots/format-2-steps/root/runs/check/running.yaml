goal: Be check
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}

