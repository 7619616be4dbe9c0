# shellcheck shell=bash
# A scripted agent: records this call, then plays the step that is due.
# Run as `bash play.sh STEP_COUNT`, with step-N.sh files beside it.
set -eu
here=${0%/*}

# Usage: each LIST KEY PREFIX SUFFIX
# Prints a JSON array with one item for each entry of the request's LIST (such as .diff.omitted):
# that entry's KEY, between PREFIX and SUFFIX.
each() {
  # With a quote as the record separator, records fall inside and outside strings by turns.
  LC_ALL=C list=$1 key=$2 prefix=$3 suffix=$4 awk -v 'RS="' '
    function list_here(  level, path) {
      for (level = 1; level <= depth - 2; level++) path = path "." name[level]
      return path
    }
    BEGIN { printf "[" }
    inside {
      escapes = 0
      while (escapes < length($0) && substr($0, length($0) - escapes, 1) == "\\") escapes++
      if (length(text) < 4096) text = text $0 (escapes % 2 ? "\"" : "")
      if (escapes % 2) next
      if (is_value && name[depth] == ENVIRON["key"] && list_here() == ENVIRON["list"])
        printf "%s%s\"%s\"%s", (count++ ? "," : ""), ENVIRON["prefix"], text, ENVIRON["suffix"]
      inside = 0
      next
    }
    {
      if ($0 ~ /^[ \n]*:/) name[depth] = text
      is_value = $0 ~ /^[ \n]*:[ \n]*$/
      for (at = 1; at <= length($0); at++) {
        if (index("[{", substr($0, at, 1))) name[++depth] = ""
        if (index("]}", substr($0, at, 1))) depth--
      }
      text = ""
      inside = 1
    }
    END { printf "]" }
  ' "$GALLEY_REQUEST"
}

# A pid would not do as the name, since each sandbox counts its own.
record=$(mktemp "$here/record-XXXXXX")
cat > "$record.prompt"
cp "$GALLEY_REQUEST" "$record.request"
printf '%s\n' "${record##*/}" "${GALLEY_ROLE-}" "$(pwd -P)" > "$record"

# A link appears whole or not at all, and only one of two calls at once can make it.
number=0
until [ ! -e "$here/call-$number" ] && ln "$record" "$here/call-$number" 2> /dev/null; do
  [ -e "$here/call-$number" ]
  number=$((number + 1))
done

# shellcheck source=/dev/null
. "$here/step-$((number < $1 ? number : $1 - 1)).sh"
