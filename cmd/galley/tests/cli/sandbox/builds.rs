//! Real builds inside, under the profiles that `galley init` writes.

use galley_testkit::World;

use super::{confined, kind};

/// Runs a task whose set-up downloads a package that its check needs.
fn builds(prepare: impl Fn(&World)) {
    for back_end in ["bubblewrap", "landlock"] {
        let Some(mut world) = confined(back_end) else {
            continue;
        };
        // The toolchains and the certificates are this machine's.
        let home = std::env::home_dir().unwrap();
        world.set_env("RUSTUP_HOME", home.join(".rustup"));
        for (name, value) in std::env::vars() {
            let parts = ["RUSTUP_", "PYENV_", "CERT", "CAINFO", "_PROXY"];
            if parts.iter().any(|part| name.to_uppercase().contains(part)) {
                world.set_env(&name, value);
            }
        }
        prepare(&world);
        world.commit(&[]);
        world.galley(&["init", "--yes"]).exits(0);
        let task = world.task("t");
        let shown = world.run_task(&task);
        world.assert_accepted(&task, &["t.txt"]);
        assert_eq!(shown["sandbox"], kind(&world));
        assert_eq!(
            shown["attempts"][0]["checks"][0]["passed"], true,
            "{shown:#}"
        );
    }
}

#[test]
#[ignore = "downloads a package from the public registry"]
fn cargo_builds() {
    builds(|world| {
        let manifest =
            "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n";
        world.write("Cargo.toml", manifest);
        world.write("src/lib.rs", "pub use itoa::Buffer;\n");
        world.write(".gitignore", "target\nCargo.lock\n");
    });
}

#[test]
#[ignore = "downloads a package from the public registry"]
fn npm_builds() {
    builds(|world| {
        let manifest = r#"{"dependencies": {"ms": "2"}, "scripts": {"test": "node test.js"}}"#;
        world.write("package.json", manifest);
        world.write("test.js", "require('ms')('1s');\n");
        world.write(".gitignore", "node_modules\npackage-lock.json\n");
    });
}

#[test]
#[ignore = "downloads a package from the public registry"]
fn pip_builds() {
    builds(|world| {
        let test =
            "import six, unittest\nclass T(unittest.TestCase):\n  def test(self): six.b('a')\n";
        world.write("requirements.txt", "six\n");
        world.write("tests/test_six.py", test);
        world.write("tests/__init__.py", "");
        world.write(".gitignore", ".venv\n__pycache__\n");
    });
}
