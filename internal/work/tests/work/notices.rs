//! The causes and remedies that set-up and checks name.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::bench::Bench;
use crate::{check, set_up_job, shell, shell_with, text};

#[test]
fn a_program_that_set_up_left_running_is_named() {
    let mut bench = Bench::new();
    let commands = json!([{"run": "true"}, {"run": "sleep 600 >/dev/null 2>&1 &"}]);
    let outcome = bench
        .run("set-up", &set_up_job(&shell(), commands))
        .unwrap();
    let notices = outcome["set_up"]["notices"].as_array().unwrap();
    assert_eq!(notices.len(), 1);
    for part in ["`sleep 600 >", "`services`", "`spare_processes`"] {
        assert!(text(&notices[0]).contains(part), "{notices:?}");
    }
}

#[test]
fn a_failure_that_mentions_a_folder_beside_the_repository_is_explained() {
    let mut bench = Bench::new();
    for name in ["common", "both"] {
        fs::create_dir(bench.repository().with_file_name(name)).unwrap();
    }
    fs::create_dir(bench.checkout.path().with_file_name("both")).unwrap();
    for command in ["echo ../common", "cat ../both/x ../nowhere/x"] {
        let outcome = check(&mut bench, &shell(), &[&[command]]);
        assert_eq!(outcome["notices"], json!([]));
    }

    let in_output = check(&mut bench, &shell(), &[&["up=..; cat $up/common/x"]]);
    let job = set_up_job(&shell(), json!([{"run": "test -d ../common"}]));
    let in_command = bench.run("set-up", &job).unwrap()["set_up"].take();
    let manifest = bench.checkout.path().join("go.mod");
    fs::write(manifest, "replace a => ../common\n").unwrap();
    bench.save();
    let in_manifest = check(&mut bench, &shell(), &[&["false"]]);
    for outcome in [in_output, in_command, in_manifest] {
        let notice = text(&outcome["notices"][0]);
        assert!(notice.contains("`../common`") && notice.contains("`worktree.path`"));
    }
}

#[test]
fn a_python_that_imports_from_the_users_checkout_is_named() {
    let mut bench = Bench::new();
    let theirs = bench.repository().join("src");
    let own = bench.checkout.path().join("src");
    let environment = bench.repository().join(".venv");
    for folder in [&theirs, &own] {
        fs::create_dir_all(folder.join("shop")).unwrap();
        fs::write(folder.join("shop/__init__.py"), "").unwrap();
    }
    let mut make = Command::new("python3");
    make.args(["-m", "venv", "--without-pip"]).arg(&environment);
    assert!(make.status().unwrap().success());
    let mut versions = fs::read_dir(environment.join("lib")).unwrap();
    let packages = versions
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages");
    let notices = |bench: &mut Bench, python_path: &str| {
        bench.save();
        let project =
            json!({"path": [environment.join("bin")], "env": {"PYTHONPATH": python_path}});
        check(bench, &shell_with(project), &[&["true"]])["notices"].take()
    };
    let theirs = theirs.to_str().unwrap();
    assert_eq!(notices(&mut bench, theirs), json!([]), "no Python project");

    fs::write(bench.checkout.path().join("pyproject.toml"), "").unwrap();
    assert_eq!(notices(&mut bench, ""), json!([]));
    assert!(text(&notices(&mut bench, theirs)[0]).contains(theirs));

    let finder = format!("MAPPING = {{'shop': '{theirs}/shop'}}\n");
    fs::write(packages.join("__editable___shop_finder.py"), finder).unwrap();
    for line in [theirs, "import __editable___shop_finder"] {
        fs::write(packages.join("shop.pth"), format!("{line}\n")).unwrap();
        assert!(text(&notices(&mut bench, "")[0]).contains("editable"));
        assert_eq!(notices(&mut bench, "src"), json!([]), "its own comes first");
    }
}
