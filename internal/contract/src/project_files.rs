//! Telling a project's files apart by their names.

use crate::RepoPath;

const DEPENDENCY_FOLDERS: [&str; 10] = [
    "node_modules",
    ".venv",
    "venv",
    "vendor",
    ".bundle",
    "bower_components",
    "Pods",
    "__pypackages__",
    ".pnpm-store",
    ".yarn",
];
const BUILD_FOLDERS: [&str; 28] = [
    "target",
    "build",
    "dist",
    "out",
    "bin",
    "obj",
    "_build",
    ".build",
    "coverage",
    "htmlcov",
    ".cache",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".tox",
    ".nox",
    ".eggs",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".dart_tool",
    ".zig-cache",
    ".terraform",
];
const MANIFESTS: [&str; 35] = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "bun.lockb",
    ".npmrc",
    ".yarnrc.yml",
    "deno.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "environment.yml",
    "Cargo.toml",
    "rust-toolchain.toml",
    "go.mod",
    "go.sum",
    "go.work",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    "mix.exs",
    "pubspec.yaml",
    "Package.swift",
    "Package.resolved",
    "Podfile",
    "packages.lock.json",
    ".tool-versions",
    ".python-version",
    ".nvmrc",
];
const MANIFEST_ENDINGS: [&str; 5] = [".lock", ".lockfile", ".gemspec", ".csproj", ".cabal"];

/// Whether a folder of this name holds installed packages, if git ignores it.
pub fn is_dependency_folder(name: &[u8]) -> bool {
    is_among(name, &DEPENDENCY_FOLDERS)
}

/// The names of the folders that hold installed packages.
pub fn dependency_folders() -> &'static [&'static str] {
    &DEPENDENCY_FOLDERS
}

/// Whether a folder of this name holds a build's output or a tool's cache, if git ignores it.
pub fn is_build_folder(name: &[u8]) -> bool {
    is_among(name, &BUILD_FOLDERS) || name.ends_with(b".egg-info")
}

/// Whether a file says what a project depends on: a manifest or a lockfile.
pub fn is_manifest(path: &RepoPath) -> bool {
    let name = path.file_name();
    let lists_requirements = (name.ends_with(b".txt") || name.ends_with(b".in"))
        && ["requirements", "constraints"]
            .iter()
            .any(|word| path.to_string().contains(word));
    is_among(name, &MANIFESTS)
        || MANIFEST_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending.as_bytes()))
        || lists_requirements
}

fn is_among(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}
