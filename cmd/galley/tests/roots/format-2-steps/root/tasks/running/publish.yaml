goal: Be publish
scope: {cwd: @DIR@/team}
execution_policy: {loop_budget: 1}

