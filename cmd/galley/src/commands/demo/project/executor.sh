#!/bin/sh
# Plays an agent that forgets punctuation at first, and puts that right when the check complains.
set -eu

if [ "$GALLEY_ATTEMPT" = 1 ]; then
    echo "Reading docs/spec.md: $(tail -n 1 docs/spec.md)"
    tidy="tr ' ' '-'"
else
    echo "Reading the failed check's output in the work order"
    tidy="sed -E 's/[^a-z0-9]+/-/g; s/^-//; s/-\$//'"
fi

echo "Editing slug.sh, and adding README.md without telling git"
cat >slug.sh <<END
#!/bin/sh
# Turns a title into the last part of a web address.
printf '%s\\n' "\$1" | tr '[:upper:]' '[:lower:]' | $tidy
END
echo 'Run slug.sh with a title to get its slug.' >README.md

echo '{"status": "completed", "summary": "Slugs follow the spec.", "commit_message": "Tidy case and punctuation in slugs"}' >"$GALLEY_RESULT"
