//! The manual says what the program does.

mod reader;
mod recipes;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use galley_testkit::{ModelServer, Turn, Wire};
use serde_json::json;

use crate::{checkout, files_under, world};

fn pages() -> Vec<PathBuf> {
    let under = |folder: &str| {
        files_under(&checkout().join(folder))
            .into_iter()
            .map(move |file| checkout().join(folder).join(file))
            .collect::<Vec<_>>()
    };
    let pages = ["README.md", "CONTRIBUTING.md"]
        .map(|name| checkout().join(name))
        .into_iter()
        .chain(under("docs"))
        .chain(under("plugins"));
    pages
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .collect()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_yaml_block_is_a_valid_file_or_part_of_one() {
    let world = world();
    let mut seen = 0;
    std::os::unix::fs::symlink(&world.repo, world.home.join("app")).unwrap();
    world.write(world.home.join("specs/list.md"), "A spec");
    std::os::unix::fs::symlink(&world.home, world.home.join("code")).unwrap();
    for (page, block) in pages().iter().flat_map(|page| {
        blocks(page, "yaml")
            .into_iter()
            .map(move |block| (page, block))
    }) {
        let has_goal = block.lines().any(|line| line.starts_with("goal:"));
        world.write("block.yaml", &block);
        let task_file = if block.lines().any(|line| line.starts_with("schedule:")) {
            world.root.join("schedules/block.yaml")
        } else {
            "block.task.yaml".into()
        };
        world.write(
            &task_file,
            if has_goal {
                block.clone()
            } else {
                format!("goal: Something\n{block}")
            },
        );
        let as_task = world.galley(&["task", "validate", task_file.to_str().unwrap()]);
        let is_profile = |kind| {
            world
                .galley(&["profile", "validate", "--kind", kind, "block.yaml"])
                .code
                == Some(0)
        };
        assert!(
            as_task.code == Some(0)
                || ["quality", "environment", "daemon"]
                    .into_iter()
                    .any(is_profile),
            "{}: {as_task}",
            page.display()
        );
        seen += 1;
    }
    assert!(seen >= 6, "only {seen} blocks were found");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let as_anchor = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ',', '.', '\''], "")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && as_anchor(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn troubleshooting_covers_every_error_kind() {
    let page = fs::read_to_string(checkout().join("docs/troubleshooting.md")).unwrap();
    for kind in galley_contract::FailureKind::ALL {
        assert!(page.contains(&format!("| `{kind}` |")), "{kind}");
    }
}

/// The real agent programs do the work, against a scripted model.
#[test]
fn the_readmes_commands_work_in_order() {
    let mut world = world();
    let model = ModelServer::start();
    let readme = checkout().join("README.md");
    let Some(agents) = model.environment(&world.home) else {
        return;
    };
    agents
        .into_iter()
        .for_each(|(name, value)| world.set_env(&name, value));
    let programs = [env!("CARGO_BIN_EXE_galley"), env!("CARGO")]
        .map(|program| Path::new(program).with_file_name(""));
    let path = std::env::join_paths(
        programs
            .into_iter()
            .chain(std::env::split_paths(&world.env["PATH"])),
    )
    .unwrap();
    world.set_env("PATH", path);
    world.set_env("CARGO_NET_OFFLINE", "true");
    let temp = world.out.clone();
    world.set_env("TMPDIR", temp);
    let manifest = "[package]\nname = \"app\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    world.commit(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", "\n"),
        (".gitignore", "target\nCargo.lock\n"),
    ]);
    fs::create_dir(world.home.join("code")).unwrap();
    std::os::unix::fs::symlink(&world.repo, world.home.join("code/app")).unwrap();
    world.write("json-flag.task.yaml", &blocks(&readme, "yaml")[0]);

    let work = || {
        [
            Turn::run("printf '#[test]\\nfn list_json() {}\\n' > src/lib.rs"),
            Turn::Answer(json!({"status": "completed"})),
        ]
    };
    let verdict = || {
        Turn::Answer(
            json!({"status": "accepted", "acceptance": [{"id": "AC1", "status": "satisfied"}]}),
        )
    };
    // Claude Code reviews the first task, by default; the second names Codex.
    model
        .script(
            Wire::Claude,
            work().into_iter().chain([verdict()]).chain(work()),
        )
        .script(Wire::Codex, [verdict()]);

    let mut script = "trap 'galley daemon stop --force' EXIT\n".to_owned();
    for line in blocks(&readme, "sh").concat().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // These two would build, or run, this very test.
            ["cargo", "install", .., folder] => {
                assert!(checkout().join(folder).join("src/main.rs").is_file())
            }
            [own, ..] if own.starts_with("scripts/") => assert!(checkout().join(own).is_file()),
            _ => script += &format!("{}\n", line.replace("cargo run --locked --", "galley")),
        }
    }
    world.sh(&script);
    assert!(
        world
            .git(&["show", "agent/json-flag:src/lib.rs"])
            .contains("list_json")
    );
    assert_eq!(world.root.join("tasks/done").read_dir().unwrap().count(), 2);
}
