//! Files, sockets and variables.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use galley_sandbox::{HomeMount, Sandbox};

use crate::site::{bash, helper, run_in, sites};

#[test]
fn only_what_is_listed_can_be_read_or_written() {
    for mut site in sites() {
        let top = site.scratch.dir.clone();
        let secrets = "home/.ssh/id home/.cargo/credentials.toml home/.config/git/credentials \
                       repo/.env root/other/file";
        for file in secrets.split(' ') {
            site.scratch.write(top.join(file), "secret\n");
        }
        site.spec.read = vec![site.scratch.write(top.join("request"), "request\n")];
        site.spec.write = vec![site.scratch.out.clone()];
        let seen = site.run(&format!(
            "echo made > made; cd $TOP; cat {secrets} request; echo answer > out/answer
             for file in {secrets} request home/new repo/new; do echo x > $file; done"
        ));
        assert_eq!(seen, "request");
        let kept = site.scratch.sh(&format!("cd ..; cat {secrets} request"));
        assert_eq!(kept, "secret\n".repeat(5) + "request");
        assert!(!top.join("home/new").exists() && !top.join("repo/new").exists());
        assert!(top.join("out/answer").exists() && site.spec.worktree.join("made").exists());
    }
}

#[test]
fn a_reviewer_cannot_write_the_worktree_and_sees_nothing_planted() {
    for mut site in sites() {
        let plant = "echo planted | tee ~/note $TMPDIR/note; cat ~/note $TMPDIR/note";
        assert_eq!(site.run(plant), "planted\nplanted\nplanted");
        site.spec.worktree_is_writable = false;
        let review = "cat ~/note $TMPDIR/note; echo x > README.md; rm README.md; cat README.md";
        assert_eq!(site.run(review), "hello");
    }
}

#[test]
fn a_socket_of_the_host_is_closed() {
    for site in sites() {
        let listener = UnixListener::bind(site.scratch.dir.join("agent.sock")).unwrap();
        listener.set_nonblocking(true).unwrap();
        let seen = site.run("curl -sm 2 --unix-socket $TOP/agent.sock localhost; echo $?");
        assert_eq!(seen, "7");
        assert!(listener.accept().is_err());
    }
}

#[test]
fn a_conversation_and_the_caches_are_kept_and_settings_are_read_only() {
    for mut site in sites() {
        let settings = site.scratch.home.join(".agent/settings");
        site.scratch.write(&settings, "mine\n");
        let mount = |inside: &str, source, is_writable| HomeMount {
            inside: inside.into(),
            source,
            is_writable,
        };
        site.spec.home_mounts = vec![
            mount(".agent/sessions", site.scratch.out.clone(), true),
            mount(".agent/settings", settings, false),
        ];
        let files = &mut site.spec.home_files;
        files.insert(".agent/login".into(), "copy\n".into());
        site.spec.caches = Some(site.scratch.root.join("caches"));
        let files = "~/.agent/{sessions/one,settings,login,other} ~/.cache/x";
        site.run(&format!("echo new | tee {files}"));
        assert_eq!(site.run(&format!("cat {files}")), "new\nmine\ncopy\nnew");
        assert!(!site.scratch.home.join(".cache").exists());

        site.spec.home_files.insert("../out".into(), Vec::new());
        assert!(Sandbox::start(&site.backend, &helper(), &site.spec).is_err());
    }
}

#[test]
fn tools_on_the_path_work_and_the_path_opens_nothing_else() {
    for mut site in sites() {
        site.scratch.sh(
            "cd ~; mkdir -p .local/bin kit/bin kit/lib hidden; echo secret | tee note hidden/note
             echo works > kit/lib/data; echo 'cat ~/kit/lib/data' > kit/bin/tool
             chmod +x kit/bin/tool; ln -s ~/kit/bin/tool .local/bin",
        );
        let planted = site.spec.worktree.join("bin");
        symlink(site.scratch.home.join("hidden"), &planted).unwrap();
        let home = site.scratch.home.display().to_string();
        let path = format!(
            "{home}/.local/bin:{home}:{}:/usr/bin:/bin",
            planted.display()
        );
        site.set("PATH", path);
        let in_outbox = site.scratch.out.join("link");
        symlink(site.scratch.home.join("hidden"), &in_outbox).unwrap();
        site.spec.write = vec![site.scratch.out.clone()];
        site.spec.read = vec![planted, in_outbox];
        let script = format!("tool; cat {home}/note {home}/hidden/note bin/note");
        assert_eq!(site.run(&script), "works");
    }
}

#[test]
fn variables_pass_only_by_name() {
    for mut site in sites() {
        site.set("GH_TOKEN", "secret");
        site.set("WANTED_TOO", "passed");
        site.spec.pass = vec!["WANTED*".into()];
        let sandbox = site.start();
        let seen = run_in(&sandbox, "env; cat /proc/$PPID/environ");
        assert!(seen.contains("WANTED_TOO=passed") && !seen.contains("secret"));
        assert!(!seen.contains("CARGO_MANIFEST_DIR"));
        let dropped = sandbox.dropped_variables().join(" ");
        assert!(dropped.contains("GH_TOKEN") && !dropped.contains("WANTED"));

        // The loader complains once for each program that it starts with this.
        let mut command = bash("echo $LD_PRELOAD $LANG");
        command.env("LD_PRELOAD", "/none.so").env_remove("LANG");
        let output = sandbox.confine(&command).output().unwrap();
        assert_eq!(output.stdout, b"/none.so\n");
        let complaints = String::from_utf8(output.stderr).unwrap();
        assert_eq!(complaints.lines().count(), 1, "{complaints}");
    }
}

#[test]
fn nothing_is_left_on_disk_even_under_a_long_path() {
    for mut site in sites() {
        site.spec.scratch.push("long".repeat(40));
        let script = "mkdir -p ~/a/b && touch ~/a/b/c && chmod 0 ~/a/b ~/a && echo done";
        assert_eq!(site.run(script), "done");
        assert_eq!(fs::read_dir(&site.spec.scratch).unwrap().count(), 0);
    }
}

#[test]
fn a_tool_works_through_a_linked_folder_on_the_path() {
    for mut site in sites() {
        site.scratch.sh(
            "cd ..; mkdir -p real/node_modules/{.bin,kit}; ln -s real alias; cd real/node_modules
             echo 'echo works' > kit/tool; chmod +x kit/tool; ln -s ../kit/tool .bin",
        );
        let folder = site.scratch.dir.join("alias/node_modules/.bin");
        site.set("PATH", format!("{}:/usr/bin:/bin", folder.display()));
        assert_eq!(site.run("tool"), "works");
    }
}
