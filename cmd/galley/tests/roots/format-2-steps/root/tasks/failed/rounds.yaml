goal: Be rounds
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 3}

