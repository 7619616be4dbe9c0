# yaml-language-server: $schema=../schemas/environment.schema.json
#
# Each task gets a PostgreSQL of its own, on its own port. This uses Debian's programs
# (`apt-get install postgresql`), which refuse to run as root. The server asks for no password,
# so use it only on a machine whose other users you trust.
#
# Tests find the server with `PGPORT=$GALLEY_PORT`, as in the `test` command below. Write the
# checks in quality.yaml in the same way.
id: postgres

commands: # shown to the agents
  test: PGPORT=$GALLEY_PORT make test
  database: psql --port "$GALLEY_PORT"

env:
  PGHOST: 127.0.0.1
  PGUSER: app
  PGDATABASE: postgres

path: [.cache/postgres/bin]

setup:
  commands:
    # The executor's checkout and the checks' each get their own data, which goes with the
    # checkout. So nothing is left for a `teardown` command to remove.
    - why: An empty database cluster, in a folder that git ignores
      run: |
        set -e
        rm -rf .cache/postgres
        mkdir -p .cache/postgres
        echo '*' > .cache/postgres/.gitignore
        ln -s "$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1)" .cache/postgres/bin
        initdb --pgdata .cache/postgres/data --username app --auth trust --encoding UTF8 --no-sync
    - why: The tables
      run: psql --port "$GALLEY_PORT" --set ON_ERROR_STOP=1 --file db/schema.sql
      services: true

services:
  - name: postgres
    run: exec postgres -D .cache/postgres/data -h 127.0.0.1 -p "$GALLEY_PORT" -k '' -c fsync=off
    ready: pg_isready --port "$GALLEY_PORT"

required_checks:
  parallel: true # no two tasks share a database
