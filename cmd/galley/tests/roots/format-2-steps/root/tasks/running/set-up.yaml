goal: Be set-up
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}

