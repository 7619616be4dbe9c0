#!/bin/sh
# Usage: test.sh TITLE SLUG
got=$(sh slug.sh "$1")
[ "$got" = "$2" ] || { echo "'$1' gave '$got', not '$2'"; exit 1; }
