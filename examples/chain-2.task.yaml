# yaml-language-server: $schema=../schemas/task.schema.json
#
# Stays queued until store-labels is accepted, then starts from its commit.
id: filter-by-label
goal: Add a --label filter to `task list`
depends_on: [store-labels]
