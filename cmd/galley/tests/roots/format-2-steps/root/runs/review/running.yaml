goal: Be review
scope: {cwd: @DIR@/repo}
execution_policy: {loop_budget: 1}
supervisor: {reviewers: [{name: tests, cli: scripted}]}
