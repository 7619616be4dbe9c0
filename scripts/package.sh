#!/usr/bin/env bash
# Writes target/dist/galley-<version>-<target>.tar.gz and its checksum: the binary, completions, manual pages and the
# plugin, for the machine that it runs on. GALLEY names a binary to pack in place of a new release build.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -n ${GALLEY:-} ]] || cargo build --locked --release -p galley
galley=${GALLEY:-${CARGO_TARGET_DIR:-target}/release/galley}
name=galley-$("$galley" --version | cut -d ' ' -f 2)-$(rustc -vV | sed -n 's/^host: //p')
top=target/dist/$name
share=$top/share

rm -rf "$top"
mkdir -p "$top/bin" "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,galley}
cp "$galley" "$top/bin/galley"
"$galley" completions bash >"$share/bash-completion/completions/galley"
"$galley" completions zsh >"$share/zsh/site-functions/_galley"
"$galley" completions fish >"$share/fish/vendor_completions.d/galley.fish"
"$galley" manual "$share/man/man1"
cp -RL plugins .claude-plugin .agents docs examples schemas README.md CONTRIBUTING.md LICENSE "$share/galley/"

cd target/dist
COPYFILE_DISABLE=1 tar -czf "$name.tar.gz" "$name"
rm -rf "$name"
if command -v sha256sum >/dev/null; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi >"$name.tar.gz.sha256"
echo "Wrote $top.tar.gz. To install it: tar -xzf $name.tar.gz --strip-components=1 -C ~/.local"
