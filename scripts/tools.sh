#!/usr/bin/env bash
# Installs the programs that the full test suite drives, and any other commands named as arguments.
# The npm and conda-forge packages go under target/tools; system packages are installed only if they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."

# Later releases of Qwen Code need Node 22.
npm_packages=(
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 typescript@5.9.3
    @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @qwen-code/qwen-code@0.15.10
)

has() {
    case $1 in
    chromium) command -v chromium || command -v google-chrome || command -v chrome || [[ -d "/Applications/Google Chrome.app" ]] ;;
    *) command -v "$1" ;;
    esac >/dev/null
}

package_of() {
    case $(uname -s):$1 in
    Linux:chromedriver) echo chromium-driver ;;
    Linux:ssh-keygen) echo openssh-client ;;
    Linux:ps) echo procps ;;
    Linux:ip) echo iproute2 ;;
    Linux:bwrap) echo bubblewrap ;;
    Linux:pg_ctlcluster) echo postgresql ;;
    Darwin:npm) echo node ;;
    *) echo "$1" ;;
    esac
}

[[ $(uname -s) != Linux ]] || set -- bwrap pg_ctlcluster ip "$@"

missing=()
for command in git git-lfs git-crypt gh ssh-keygen ps make curl tmux python3 npm chromium chromedriver "$@"; do
    has "$command" || missing+=("$(package_of "$command")")
done

if ((${#missing[@]})); then
    echo "Installing ${missing[*]}" >&2
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    if has apt-get; then
        "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "${missing[@]}" >/dev/null
    elif has brew; then
        brew install "${missing[@]}"
    else
        false
    fi || echo "Could not install ${missing[*]}. The tests that need them are skipped, or fail if CI=true." >&2
fi

stamp=target/tools/installed
if [[ $(cat "$stamp" 2>/dev/null) != "${npm_packages[*]}" ]]; then
    echo "Installing ${npm_packages[*]} under target/tools" >&2
    mkdir -p target/tools
    npm install --prefix target/tools --save-exact --no-audit --no-fund --loglevel=error "${npm_packages[@]}" >&2
    echo "${npm_packages[*]}" >"$stamp"
fi

# install_from_conda FOLDER 'PROGRAM...' PACKAGE...
# Only the programs are linked, since the packages bring a git and much else of their own.
install_from_conda() {
    local folder=$1 stamp=target/tools/installed-$1 programs program
    read -ra programs <<<"$2"
    shift 2
    [[ $(cat "$stamp" 2>/dev/null) != "$*" ]] || return 0
    echo "Installing $* under target/tools" >&2
    if has micromamba && micromamba create --yes --quiet --prefix "$PWD/target/tools/$folder" \
        --override-channels --channel conda-forge "$@" >&2; then
        mkdir -p target/tools/bin
        for program in "${programs[@]}"; do
            ln -sf "../$folder/$program" target/tools/bin/
        done
        echo "$*" >"$stamp"
        return
    fi
    for program in "${programs[@]##*/}"; do
        has "$program" ||
            echo "Could not install $program, which takes micromamba. The tests that need it are skipped, or fail if CI=true." >&2
    done
}

install_from_conda forges 'bin/gitea bin/glab' gitea=1.25.5 glab=1.91.0
install_from_conda servers 'bin/temporal sbin/nginx bin/openssl' temporalio-cli=1.7.0 nginx=1.31.1
