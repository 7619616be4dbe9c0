//! Outages and refusals, told from crashes and from each other.

use std::net::TcpStream;

use super::*;
use crate::LimitKind::{self, Account, Auth, Billing, Outage, Rate};

for_both_programs!(an_outage_keeps_the_conversation_and_is_no_crash);

/// The limit that a run meets when every request gets `turn`. Claude Code asks again after some.
fn limit_after(bench: &Bench, server: &ModelServer, wire: Wire, turn: Turn) -> Limit {
    server.script(wire, vec![turn; 40]);
    let run = bench.execute("limited");
    server.clear_script(wire);
    assert_eq!(run.session, bench.resume);
    limit(run)
}

fn an_outage_keeps_the_conversation_and_is_no_crash(
    mut bench: Bench,
    server: &ModelServer,
    wire: Wire,
) {
    let dropped = limit_after(&bench, server, wire, Turn::Disconnect);
    assert_eq!(dropped.kind, Outage);
    server.script(wire, [done()]);
    bench.resume = bench.execute("one").session;
    assert!(bench.resume.is_some());
    for turn in [Turn::Disconnect, Turn::Http(500), Turn::Http(502)] {
        let limit = limit_after(&bench, server, wire, turn);
        assert_eq!(limit.kind, Outage, "{limit:?}");
    }
}

#[test]
fn a_service_that_refuses_the_connection_is_an_outage() {
    for wire in [Wire::Claude, Wire::Codex] {
        let Some((mut bench, server)) = Bench::real(wire) else {
            return;
        };
        // The near end of a connection holds a port on which nothing listens.
        let held = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
        let url = format!("http://{}", held.local_addr().unwrap());
        let config = fs::read_to_string(bench.root.join("home/.codex/config.toml")).unwrap();
        bench.put(
            "home/.codex/config.toml",
            &config.replace(&server.url(), &url),
        );
        bench.set("ANTHROPIC_BASE_URL", url);
        assert_eq!(limit(bench.execute("one")).kind, Outage);
    }
}

#[test]
fn a_refusal_is_read_by_its_cause_and_not_by_its_status() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    bench.daemon.glm_api_key = Some("glm-dummy-key".into());
    bench.daemon.kimi_api_key = Some("kimi-dummy-key".into());
    let spent = "You have reached your specified API usage limits.";
    let disabled = "This organization has been disabled.";
    let empty = "Insufficient balance or no resource package. Please recharge.";
    let used_up = "You've reached your usage limit for this billing cycle.";
    let cases = [
        (Cli::Claude, 400, spent, Billing),
        (Cli::Claude, 400, disabled, Account),
        (Cli::Glm, 429, empty, Billing),
        (Cli::Glm, 503, "Try later", Outage),
        (Cli::Kimi, 403, used_up, Rate),
        (Cli::Kimi, 403, "Invalid key", Auth),
    ];
    for (cli, status, message, kind) in cases {
        bench.agent.cli = cli;
        let turn = Turn::Refuse(status, message.into());
        let limit = limit_after(&bench, &server, Wire::Claude, turn);
        assert_eq!(limit.kind, kind, "{limit:?}");
    }
}

#[test]
fn failures_that_have_only_a_message_are_told_apart() {
    let cases: &[(&str, Option<LimitKind>)] = &[
        ("You’ve hit your usage limit. Upgrade to Plus.", Some(Rate)),
        ("Policy-restricted capacity is unavailable", Some(Rate)),
        ("exceeded retry limit, last status: 429", Some(Rate)),
        ("We’re currently experiencing high demand", Some(Outage)),
        ("stream disconnected before completion", Some(Outage)),
        ("unexpected status 502: quota exceeded", Some(Outage)),
        ("error sending request (http://127.0.0.1/v1)", Some(Outage)),
        ("Quota exceeded. Check your plan.", Some(Billing)),
        ("To use Codex, upgrade to Plus", Some(Billing)),
        ("status 403: at its monthly spending limit", Some(Billing)),
        (
            "status 401: Your account has been deactivated",
            Some(Account),
        ),
        ("Please log out and sign in again.", Some(Auth)),
        ("Not signed in.", Some(Auth)),
        ("status 400: no field `rate limit`, status 429", None),
        ("stream disconnected: Incomplete response returned", None),
    ];
    for (message, kind) in cases {
        let limit = Limit::of_message(&Cli::Codex, message);
        assert!(!limit.as_ref().is_some_and(|limit| limit.model_only));
        assert_eq!(limit.map(|limit| limit.kind), *kind, "{message}");
    }
    for message in [
        "You’ve hit your usage limit for this model. Switch to another model now.",
        "Selected model is at capacity. Please try a different model.",
    ] {
        assert!(Limit::of_message(&Cli::Codex, message).unwrap().model_only);
    }
}
