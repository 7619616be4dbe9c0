//! The files that `daemon install` writes. No service manager runs them here.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use galley_testkit::{Outcome, World};
use serde_json::json;

fn awkward_world() -> World {
    let mut world = crate::world();
    world.set_env("PATH", r#"/my tools:/100%/$x:/a"b\c&<d>"#);
    let root = world.dir.join("a $root %h");
    world.set_env("GALLEY_ROOT", root);
    world.set_env("ANTHROPIC_API_KEY", "dummy-key");
    world
}

fn install(world: &World, manager: &str) -> Outcome {
    world.galley(&["daemon", "install", "--manager", manager, "-o", "json"])
}

fn installed_text(world: &World, manager: &str) -> String {
    let written = install(world, manager).exits(0).json();
    assert_eq!(written["carried"][0], "ANTHROPIC_API_KEY");
    let text = fs::read_to_string(written["file"].as_str().unwrap()).unwrap();
    assert!(!text.contains("dummy-key"));
    text
}

#[test]
fn a_unit_records_the_path_and_the_root_in_systemds_quoting() {
    let world = awkward_world();
    let unit = installed_text(&world, "systemd");
    assert!(
        unit.contains(r#"Environment="PATH=/my tools:/100%%/$x:/a\"b\\c&<d>""#),
        "{unit}"
    );
    assert!(
        unit.contains(&format!(
            r#"" daemon run --root "{}/a $$root %%h""#,
            world.dir.display()
        )),
        "{unit}"
    );
    assert!(unit.contains("TimeoutStopSec=360"));
    let folder = world.dir.display();
    assert!(unit.contains(&format!(
        "\nEnvironmentFile={folder}/a $root %%h/service.env\n"
    )));
}

#[test]
fn an_agent_records_them_as_xml() {
    let world = awkward_world();
    let list = installed_text(&world, "launchd");
    assert!(
        list.contains(r#"<key>PATH</key><string>/my tools:/100%/$x:/a"b\c&amp;&lt;d&gt;</string>"#),
        "{list}"
    );
    assert!(
        list.contains(&format!(
            "<string>{}/a $root %h</string>",
            world.dir.display()
        )),
        "{list}"
    );
}

#[test]
fn it_replaces_only_its_own_file_and_refuses_what_would_add_a_line() {
    let mut world = crate::world();
    world.env.remove("GALLEY_ROOT");
    let file = world.home.join(".config/systemd/user/galley.service");
    install(&world, "systemd").exits(0);
    assert_eq!(
        install(&world, "systemd").exits(0).json()["enable"][1],
        "systemctl --user enable --now galley.service"
    );

    world.write(&file, "[Unit]\n");
    install(&world, "systemd").exits(1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "[Unit]\n");

    world.set_env("PATH", "/bin\nExecStartPre=/bin/true");
    assert!(
        install(&world, "launchd")
            .exits(1)
            .stderr
            .contains("PATH has a character")
    );
}

#[test]
fn logins_reach_the_daemon_through_a_private_file_and_are_never_shown() {
    let mut world = crate::world();
    let secret = "dummy-secret \"a\" 'b' $HOME `id` \\ \nNEXT=dummy-secret";
    for name in [
        "ANTHROPIC_API_KEY",
        "https_proxy",
        "SSH_AUTH_SOCK",
        "MINE",
        "AWS_SESSION_TOKEN",
    ] {
        world.set_env(name, secret);
    }
    let arguments = [
        "daemon",
        "install",
        "--manager",
        "launchd",
        "--with",
        "MINE",
    ];
    let said = world.galley(&arguments).exits(0).stdout;
    for words in [
        "ANTHROPIC_API_KEY, MINE, SSH_AUTH_SOCK, https_proxy",
        "SSH_AUTH_SOCK may go stale",
        "will not have AWS_SESSION_TOKEN",
        "--without ANTHROPIC_API_KEY",
    ] {
        assert!(said.contains(words), "{said}");
    }
    let private = world.root.join("service.env");
    assert_eq!(
        private.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let agents = world.home.join("Library/LaunchAgents");
    let list = fs::read_to_string(agents.join(&crate::files_under(&agents)[0])).unwrap();
    assert!(list.contains("<key>ProcessType</key>"));
    assert!(!list.contains("dummy-secret") && !said.contains("dummy-secret"));

    // This is the command that launchd would run, with a program that prints in Galley's place.
    let array = list.split_once("<array>").unwrap().1;
    let words = array.split("<string>").skip(1);
    let words: Vec<&str> = words.map(|word| word.split_once('<').unwrap().0).collect();
    let mut service = world.command(words[0]);
    service.env_clear().args(&words[1..4]);
    service.args([
        "/bin/sh",
        "-c",
        r#"printf %s "$https_proxy$AWS_SESSION_TOKEN""#,
    ]);
    assert_eq!(
        String::from_utf8_lossy(&service.output().unwrap().stdout),
        secret
    );
}

#[test]
fn the_service_gets_the_tokens_of_gitea_and_gitlab() {
    let mut world = crate::world();
    world.set_env("GITEA_TOKEN", "first-dummy");
    world.set_env("GITLAB_TOKEN", "second-dummy");
    install(&world, "systemd").exits(0);
    let private = fs::read_to_string(world.root.join("service.env")).unwrap();
    assert!(private.contains("first-dummy") && private.contains("second-dummy"));
}

#[test]
fn installing_again_names_what_the_service_loses() {
    let mut world = crate::world();
    world.set_env("GH_TOKEN", "dummy");
    world.set_env("ANTHROPIC_API_KEY", "dummy");
    install(&world, "systemd").exits(0);
    world.env.remove("GH_TOKEN");
    let arguments = [
        "daemon",
        "install",
        "--without",
        "ANTHROPIC_API_KEY",
        "-o",
        "json",
    ];
    let written = world.galley(&arguments).exits(0).json();
    assert_eq!(written["keys_left_out"], json!(["ANTHROPIC_API_KEY"]));
    assert!(
        written["warnings"]
            .to_string()
            .contains("had ANTHROPIC_API_KEY, GH_TOKEN and")
    );
    let private = world.root.join("service.env");
    assert!(!fs::read_to_string(&private).unwrap().contains("dummy"));

    let refused = world
        .galley(&["daemon", "install", "--with", "A=dummy"])
        .exits(1);
    assert!(!refused.stderr.contains("dummy"));
    world.write(&private, "# Galley's service environment, version 2\n");
    install(&world, "systemd").exits(1);
    assert!(fs::read_to_string(&private).unwrap().contains("version 2"));
}
