//! The loopback and the proxy, against servers on this machine's loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use galley_sandbox::RefusalReason;

use crate::site::{full_site, run_in, sites};

/// Starts a server that answers each request with that request's head, and gives its port.
fn echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            loop {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let head = head.join("\n");
                if !head.starts_with("CONNECT") {
                    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{head}").ok();
                    break;
                }
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            }
        }
    });
    port
}

fn open_ports(ports: &[u16]) -> String {
    let test = |port| format!("curl -so /dev/null localhost:{port} && echo {port};");
    ports.iter().map(test).collect()
}

#[test]
fn a_port_of_the_host_is_closed_unless_it_is_listed() {
    let Some(mut site) = full_site() else { return };
    let ports = [echo_server(), echo_server()];
    site.spec.ports = vec![ports[1]];
    let _other_with_the_same_port = site.start();
    assert_eq!(site.run(&open_ports(&ports)), ports[1].to_string());
}

#[test]
fn a_denied_network_leaves_only_the_model() {
    for mut site in sites() {
        let ports = [echo_server(), echo_server()];
        site.spec.ports = vec![ports[0]];
        site.spec.model_urls = vec![format!("http://127.0.0.1:{}/v1", ports[1])];
        site.spec.denies_network = true;
        assert_eq!(site.run(&open_ports(&ports)), ports[1].to_string());
    }
}

#[test]
fn the_proxy_admits_listed_hosts_and_names_the_others() {
    let Some(mut site) = full_site() else { return };
    let listed = echo_server();
    let unlisted = echo_server();
    let by_wildcard = echo_server();
    site.spec.hosts = vec![format!("localhost:{listed}"), format!("*:{by_wildcard}")];
    let sandbox = site.start();
    let get = |flag: &str, port| {
        let script = format!("curl -s --noproxy '' {flag} 'http://localhost:{port}/a?b'");
        run_in(&sandbox, &script)
    };
    for flag in ["", "--proxytunnel"] {
        assert!(get(flag, listed).starts_with("GET /a?b HTTP/1.1"));
        assert!(!get(flag, unlisted).contains("GET"));
        assert!(!get(flag, by_wildcard).contains("GET"));
    }
    let line = format!("`sandbox: {{hosts: [\"localhost:{unlisted}\"]}}` allows it");
    assert!(get("", unlisted).contains(&line));
    let refusals = sandbox.refusals();
    let refused: Vec<_> = refusals.iter().map(|it| (it.port, it.reason)).collect();
    let expected = [
        (unlisted, RefusalReason::NotListed),
        (by_wildcard, RefusalReason::PrivateAddress),
    ];
    assert_eq!(refused, expected);

    let nonsense = "exec 3<> /dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'x\\n\\n' >&3; cat <&3";
    assert!(run_in(&sandbox, nonsense).starts_with("HTTP/1.1 400"));
}

#[test]
fn the_users_own_proxy_is_used_and_its_login_stays_outside() {
    let Some(mut site) = full_site() else { return };
    let url = format!("http://me:a%40b@127.0.0.1:{}", echo_server());
    site.set("http_proxy", &url);
    site.set("HTTPS_PROXY", &url);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = closed.local_addr().unwrap().to_string();
    site.spec.hosts = vec![host.clone()];
    let plain = site.run(&format!("curl -sm 20 --noproxy '' http://{host}/a"));
    assert!(
        plain.starts_with(&format!("GET http://{host}/a ")),
        "{plain}"
    );
    assert!(plain.contains("Proxy-Authorization: Basic bWU6YUBi"));
    let tunnelled = site.run(&format!("curl -spm 20 --noproxy '' http://{host}/a; env"));
    assert!(tunnelled.starts_with("GET /a ") && !tunnelled.contains("a%40b"));
}

#[test]
#[ignore = "downloads packages from the public registries"]
fn cargo_npm_and_pip_build_inside() {
    for mut site in sites() {
        site.spec.environment = std::env::vars_os().collect();
        site.spec.caches = Some(site.scratch.root.join("caches"));
        let seen = site.run(
            "cargo init -q --vcs none --name app && cargo add -q itoa && cargo run -q
             npm install --silent --no-audit --prefix . ms && node -p 'require(\"ms\")(\"1s\")'
             python3 -m venv v && v/bin/pip install -q six && v/bin/python -m six && echo six",
        );
        assert_eq!(seen, "Hello, world!\n1000\nsix");
    }
}
