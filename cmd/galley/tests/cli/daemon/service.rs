//! The files that `daemon install` writes. No service manager runs them here.

use std::fs;

use galley_testkit::{Outcome, World};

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
    assert_eq!(written["keys_left_out"][0], "ANTHROPIC_API_KEY");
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
