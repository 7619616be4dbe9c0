#!/usr/bin/env bash
# Records a small root, and its repositories, as the fixture cmd/galley/tests/roots/NAME.
#
# Usage: record-root.sh NAME [BINARY]
#
# BINARY is the Galley to record with, by default this checkout's. A NAME that ends in -steps gets a
# task stopped at each step, which needs `gh`; any other gets the basic root. Record both for each
# release that changes a stored format. A recorded root is never edited or made again.
set -euo pipefail

name=${1:?usage: record-root.sh NAME [BINARY]}
checkout=$(cd "$(dirname "$0")/.." && pwd -P)
galley=$(realpath "${2:-$checkout/target/debug/galley}" 2>/dev/null || true)
recorder=$checkout/cmd/galley/tests/recorder
fixture=$checkout/cmd/galley/tests/roots/$name
[[ ! -e $fixture ]] || { echo "$fixture is already there" >&2; exit 1; }

cd "$checkout"
if [[ $# -lt 2 ]]; then
    "${CARGO:-cargo}" build --locked --quiet -p galley
    galley=$checkout/target/debug/galley
fi
[[ -x $galley ]] || { echo "${2:-$galley} is not a program" >&2; exit 1; }
scenario=basic
if [[ $name == *-steps ]]; then
    scenario=steps
    "${CARGO:-cargo}" build --locked --quiet -p galley-testkit --example serve_github
fi

scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
dir=$scratch/fixture
mkdir "$dir"

# No setting or credential of the person who records may reach Galley.
for variable in $(compgen -e); do
    [[ $variable == PATH ]] || export -n "${variable?}"
done
export HOME=$scratch GALLEY_ROOT=$dir/root GIT_CONFIG_NOSYSTEM=1

# Makes the repository $dir/NAME with one commit, and enters it.
new_repository() {
    git init --quiet --initial-branch=main --template= "$dir/$1"
    cd "$dir/$1"
    git config user.name Fixture
    git config user.email fixture@galley.invalid
    seq 5 >numbers.txt
    git add .
    git commit --quiet --message Start
}

# Prints the folder of the profiles of the repository $dir/NAME.
profiles_of() {
    "$galley" profile resolve --cwd "$dir/$1" --mkdir -o json |
        sed -n 's|.*"environment_profile_file": "\(.*\)/[^/]*".*|\1|p'
}

# Galley never reads these again, and they are most of the bytes.
drop_prompts() {
    for file in prompt.md work_order.md request.json; do
        find "$dir/root/runs" -name "$file" -delete
    done
    # A resume reads the plan of a run that was cut short, to recover its answer.
    find "$dir/root/runs" -name run_result.json -execdir rm -f command_plan.json ';'
}

# Usage: replace TEXT PLACEHOLDER
replace() {
    { grep -rlIF -e "$1" . || true; find . -name galley-watched; } | while read -r file; do
        text=$1 placeholder=$2 perl -pi -e 's/\Q$ENV{text}\E/$ENV{placeholder}/g' "$file"
    done
}

# Usage: pack REPOSITORY PLACEHOLDER
# The repository's key depends on where it is, so the placeholder takes its place.
pack() {
    key=$(basename "$(profiles_of "$1")")
    git -C "$1" gc --quiet
    rm -rf "$1/.git/logs"
    replace "$key" "$2"
    find . -depth -name "$key" -execdir mv "$key" "$2" ';'
}

# shellcheck source=/dev/null
. "$recorder/$scenario.sh"

cd "$dir"
pack repo @KEY@
[[ ! -d team ]] || pack team @TEAM_KEY@
rm -rf calls root/{daemons,locks,review-runs,pool,check-pool}
replace "$dir" @DIR@
# A watch holds paths as bytes, in which no placeholder can stand.
find root -name watch.json -delete
# A checkout that names another boot of the machine would be taken for the victim of a power cut.
find root -name worktree.json -exec perl -pi -e 's/"mounting":"[^"]*"/"mounting":null/' {} +
# Git cannot track a path called .git.
find . -depth -name .git -execdir mv .git _git ';'
if grep -rlF -e "$scratch" -e "$checkout" .; then
    echo "these files still hold a path of this machine" >&2
    exit 1
fi
mkdir -p "$(dirname "$fixture")"
cp -R "$dir" "$fixture"
