//! TLS, client certificates and API keys, which nginx demands in front of the real server.

use std::path::PathBuf;
use std::process::Command;

use galley_testkit::{Fleet, Port, Running, tool, wait_until};
use serde_json::{Value, json};

const KEY: &str = "open-sesame";

/// One TLS port for daemons and one for workers. Both demand a certificate and the key.
struct Gateway {
    folder: PathBuf,
    http: Port,
    grpc: Port,
    _nginx: Running,
}

impl Gateway {
    fn start(fleet: &Fleet) -> Option<Self> {
        let folder = fleet.out.clone();
        let openssl = tool("openssl")?;
        let new = "req -x509 -newkey rsa:2048 -nodes -days 2 -config /dev/null";
        fleet.sh(&format!(
            "cd $OUT; openssl() {{ {} \"$@\" 2> openssl.log; }}
            for name in ca other-ca; do
                openssl {new} -subj /CN=$name -keyout $name.key -out $name.pem \
                    -addext basicConstraints=critical,CA:true
            done
            for name in server client; do
                openssl {new} -subj /CN=$name -keyout $name.key -out $name.pem \
                    -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1
            done
            echo {KEY} > right.txt; echo not-it > wrong.txt",
            openssl.display()
        ));
        let [http, grpc] = [(); 2].map(|()| Port::reserve());
        let server = |port: &Port, pass: String| {
            format!(
                "server {{ listen 127.0.0.1:{} ssl; http2 on;
                    if ($http_authorization != 'Bearer {KEY}') {{ return 401; }}
                    location / {{ {pass}; }} }}",
                port.number
            )
        };
        let temporal = &fleet.temporal;
        let for_daemons = format!("proxy_pass http://127.0.0.1:{}", temporal.http.number);
        let for_workers = format!("grpc_pass 127.0.0.1:{}", temporal.grpc.number);
        let temporary = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"];
        // As root it looks up a user for its workers, though it starts none.
        let user = fleet.sh("[ $(id -u) != 0 ] || echo \"user $(id -un) $(id -gn);\"");
        let config = format!(
            "{user} daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log off; proxy_buffering off; grpc_read_timeout 2m; {}
                ssl_certificate server.pem; ssl_certificate_key server.key;
                ssl_client_certificate ca.pem; ssl_verify_client on; {} {} }}",
            temporary.map(|it| format!("{it}_temp_path {it};")).concat(),
            server(&http, for_daemons),
            server(&grpc, for_workers),
        );
        let mut nginx = fleet.command(tool("nginx")?);
        nginx.args(["-e", "stderr", "-p"]).arg(&folder).arg("-c");
        nginx.arg(fleet.write(folder.join("nginx.conf"), config));
        let nginx = Running::start(nginx);
        wait_until("nginx to listen", || http.is_open() && grpc.is_open());
        Some(Self {
            folder,
            http,
            grpc,
            _nginx: nginx,
        })
    }

    /// The right files by their keys, but for `changes`. An empty name leaves a file out.
    fn files(&self, changes: &[(&str, &str)]) -> Vec<(&'static str, PathBuf)> {
        let right = [
            ("api_key_file", "right.txt"),
            ("ca_file", "ca.pem"),
            ("cert_file", "client.pem"),
            ("key_file", "client.key"),
        ];
        let choose = |(key, name): (&'static str, &str)| {
            let change = changes.iter().find(|(changed, _)| *changed == key);
            let name = change.map_or(name, |(_, other)| other);
            (!name.is_empty()).then(|| (key, self.folder.join(name)))
        };
        right.into_iter().filter_map(choose).collect()
    }

    fn configure(&self, fleet: &Fleet, changes: &[(&str, &str)]) {
        let mut temporal = json!({"address": format!("https://127.0.0.1:{}", self.http.number)});
        for (key, file) in self.files(changes) {
            temporal[key] = json!(file);
        }
        fleet.configure(json!({"workers": {"temporal": temporal}}));
    }

    fn worker(&self, fleet: &Fleet, changes: &[(&str, &str)]) -> Command {
        let mut command = fleet.bare_worker("one");
        command.args([
            "--address",
            &format!("https://127.0.0.1:{}", self.grpc.number),
        ]);
        command.arg("--remote").arg(&fleet.remote);
        for (key, file) in self.files(changes) {
            command
                .arg(format!("--{}", key.replace('_', "-")))
                .arg(file);
        }
        command
    }
}

#[test]
fn a_task_runs_through_tls_with_a_certificate_and_a_key_and_with_nothing_less() {
    let fleet = fleet!();
    let Some(gateway) = Gateway::start(&fleet) else {
        return;
    };
    let faults: [(&[(&str, &str)], &str); 6] = [
        (&[("api_key_file", "wrong.txt")], "key"),
        (&[("api_key_file", "absent.txt")], "absent.txt"),
        (&[("ca_file", "other-ca.pem")], "certificate"),
        (&[("ca_file", "right.txt")], "does not hold a certificate"),
        (&[("key_file", "server.key")], "belongs to it"),
        (&[("cert_file", ""), ("key_file", "")], "cert"),
    ];
    for (changes, words) in faults {
        gateway.configure(&fleet, changes);
        let status: Value = fleet.galley(&["daemon", "status", "-o", "json"]).json();
        let problem = status["workers"][0]["problem"].to_string();
        assert!(
            problem.contains(words) && !problem.contains("no worker"),
            "{changes:?}: {problem}"
        );
        let refused = Running::start(gateway.worker(&fleet, changes))
            .wait()
            .exits(1);
        assert!(refused.stderr.contains(words), "{changes:?}: {refused}");
    }

    gateway.configure(&fleet, &[]);
    let worker = fleet.start_worker("one", gateway.worker(&fleet, &[]));
    let task = fleet.task("t");
    fleet.run_task(&task);
    fleet.assert_accepted(&task, &["t.txt"]);
    let journal = std::fs::read_to_string(fleet.root.join("runs/t/events.jsonl")).unwrap();
    for text in [journal, worker.stderr(), crate::all_on_remote(&fleet)] {
        assert!(!text.contains(KEY));
    }
}
