goal: Be stuck
scope: {cwd: @DIR@/team}
execution_policy: {loop_budget: 2}

