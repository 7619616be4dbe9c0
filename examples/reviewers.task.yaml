# yaml-language-server: $schema=../schemas/task.schema.json
#
# Reviewers from two vendors run beside the supervisor, in parallel.
goal: Let the dashboard filter tasks by repository
acceptance_criteria:
  - Choosing a repository hides the tasks of all others
  - The choice survives a reload of the page
supervisor:
  cli: claude
  select: all
  reviewers:
    - name: tests # a built-in focus, on the supervisor's cli
    - name: security
      cli: codex
      paths: [internal/web] # only when the change touches these
    - name: accessibility
      focus: Keyboard use, labels and contrast
      paths: ["**/*.css", "**/*.js"]
