goal: Be disputed
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 2}

