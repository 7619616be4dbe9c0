goal: Be skeletons
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}
preflight: {acceptance_skeleton: {enabled: true}}
