//! `galley eval`, and the report's count of each reviewer's findings.

use galley_testkit::{Agent, Step, World, accept, answer, finding, rate_limited, revise, sh};
use galley_testkit::{ModelServer, Turn, Wire};
use serde_json::{Value, json};

use crate::rounds::{FIX, MAKE, bug};

/// Sets `fault` to a finding at the changed file's faulty line, if it has one.
const LOOK: &str = r#"
file=$(git diff --cached --name-only)
line=$(grep -n BUG "$file" | cut -d: -f1)
at() { echo "{\"severity\": \"high\", \"file\": \"$file\", \"line\": $1, \"title\": \"$2\"}"; }
say() { echo "{\"status\": \"needs_revision\", \"findings\": [$1]}" > "$GALLEY_RESULT"; }
fault=${line:+$(at "$line" "The sum is wrong")}
"#;

/// Three bug fixes, each with a test and a note, among commits that make no case.
fn history() -> World {
    let world = crate::world();
    world.sh(r#"
        save() { git add -A; git commit -qm "$1"; }
        for file in a.py b.py c.rs d.py; do seq -f 'x = %g' 30 | sed '20s/$/ + BUG/' > $file; done
        printf '#[cfg(test)]\nmod tests {\n}\n' >> c.rs
        save 'Add the code'
        mkdir tests
        for file in a.py b.py c.rs; do
            sed -i.old 's/ + BUG//; s/^}$/    fn telltale() {}\n}/' $file; rm $file.old
            echo telltale | tee tests/test_$file >> CHANGES.md
            save "Fix the telltale sum in $file"
        done
        echo 'y = 1' >> d.py; save 'Fix a typo'
        echo '# why' >> d.py; save 'Fix the explanation'
        seq 50 >> d.py; save 'Fix everything'
        echo more >> tests/test_a.py; save 'Fix a flaky check'
        echo 'z = 1' >> d.py; save 'Add a feature'
        "#);
    world
}

fn perfect() -> Step {
    sh(&format!(r#"{LOOK} say "$fault""#))
}

/// Objects to the first line of everything, and sees the fault only in `a.py`.
fn noisy() -> Step {
    sh(&format!(
        r#"{LOOK} [ "$file" = a.py ] || fault=; say "$(at 1 'An odd header')${{fault:+,$fault}}""#
    ))
}

/// Refutes the noisy reviewer's objection, which comes after the fault if there is one.
fn verifier() -> Step {
    sh(&format!(
        r#"{LOOK} id=F1; [ -z "$fault" ] || id=F2
        ruling="{{\"id\": \"$id\", \"ruling\": \"refuted\", \"reason\": \"It is fine\"}}"
        echo "{{\"status\": \"completed\", \"rulings\": [$ruling]}}" > "$GALLEY_RESULT""#
    ))
}

fn named(name: &str, agent: &Agent) -> Value {
    let mut config = agent.config();
    config["name"] = name.into();
    config
}

fn configure(world: &World, supervisor: &Agent, more: Value) {
    let mut config = supervisor.config();
    for (key, value) in more.as_object().unwrap() {
        config[key] = value.clone();
    }
    world.profile("environment", &json!({"supervisor": config}));
}

#[track_caller]
fn eval(world: &World, flags: &[&str], exit: i32) -> Value {
    let args = [&["eval", "-o", "json"], flags].concat();
    world.galley(&args).exits(exit).json()
}

/// Faults found, controls blocked, cases and calls.
fn figures(score: &Value) -> Value {
    let found = &score["faults_found"];
    let blocked = &score["controls_blocked"];
    json!([
        found["count"],
        blocked["count"],
        found["of"],
        score["calls"]
    ])
}

#[test]
fn perfect_blind_and_noisy_reviewers_get_the_scores_worked_out_for_them() {
    let world = history();
    let perfect = world.agent([perfect()]);
    let blind = world.agent([accept()]);
    let noisy = world.agent([noisy()]);
    let verifier = world.agent([verifier()]);
    let more = json!({
        "select": "auto",
        "reviewers": [named("blind", &blind), named("noisy", &noisy)],
        "verifier": verifier.config(),
    });
    configure(&world, &perfect, more);

    let refused = world.galley(&["eval"]).exits(1).stderr;
    assert!(
        refused.contains("18 calls to reviewers, and up to 6"),
        "{refused}"
    );
    let plan = eval(&world, &["--dry-run"], 0);
    assert_eq!(plan["cases"].as_array().unwrap().len(), 3);
    let planted = json!([{"file": "c.rs", "first": 20, "last": 20}]);
    assert_eq!(plan["cases"][0]["fault"], planted);
    assert!(perfect.calls().is_empty());

    let view = eval(&world, &["--yes"], 0);
    assert_eq!(figures(&view["reviewers"][0]), json!([3, 0, 3, 6]));
    assert_eq!(figures(&view["reviewers"][1]), json!([0, 0, 3, 6]));
    assert_eq!(figures(&view["reviewers"][2]), json!([1, 3, 3, 6]));
    assert_eq!(figures(&view["together"]), json!([3, 3, 3, 18]));
    assert_eq!(figures(&view["verified"]), json!([3, 0, 3, 24]));

    let again = world.galley(&["eval"]).exits(0).stdout;
    assert!(again.contains("1 of 3 (6–79%)"), "{again}");
    for agent in [perfect, blind, noisy, verifier] {
        assert_eq!(agent.calls().len(), 6);
    }
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(super::checkouts(&world), 1);
}

#[test]
fn a_reviewer_sees_no_history_and_nothing_of_the_fixs_tests_or_message() {
    let world = history();
    let look = r#"
        git rev-list --all --count >> "$OUT/commits"
        git cat-file --batch-all-objects --batch | grep -ac 'fn telltale\|telltale sum' \
            >> "$OUT/told" || true
        cat CHANGES.md tests/* | grep -c telltale >> "$OUT/earlier""#;
    let supervisor = world.agent([accept().sh(look)]);
    configure(&world, &supervisor, json!({}));
    eval(&world, &["--yes", "--cases", "1"], 0);
    let seen = |name| std::fs::read_to_string(world.out.join(name)).unwrap();
    assert_eq!(seen("commits"), "1\n1\n");
    assert_eq!(seen("told"), "0\n0\n");
    // Those of the two earlier fixes.
    assert_eq!(seen("earlier"), "4\n4\n");
    for call in supervisor.calls() {
        assert!(!format!("{}{}", call.prompt, call.request).contains("telltale"));
    }
}

/// A script reports no cost, so this is the real Claude Code, against the stand-in.
#[test]
fn it_stops_at_the_cap_and_goes_on_from_there() {
    let mut world = history();
    let server = ModelServer::start();
    let Some(environment) = server.environment(&world.home) else {
        return;
    };
    world.env.extend(environment);
    let verdict = || Turn::Answer(json!({"status": "accepted", "acceptance": []}));
    server.script(Wire::Claude, [verdict(), verdict()]);
    world.profile("environment", &json!({"supervisor": {"cli": "claude"}}));
    let flags = ["--yes", "--cases", "1", "--max-cost-usd", "0.000001"];
    let first = eval(&world, &flags, 1);
    assert_eq!(first["calls_left"]["reviewers"], 1);
    assert_eq!(figures(&first["together"]), json!([0, 0, 0, 0]));
    let view = eval(&world, &flags, 0);
    assert_eq!(server.requests(Wire::Claude).len(), 2);
    let cost = first["usage"]["cost_usd"].as_f64().unwrap();
    assert_eq!(view["together"]["cost_usd"]["mean"], cost);
    let tokens = ModelServer::INPUT_TOKENS + ModelServer::OUTPUT_TOKENS;
    assert_eq!(view["together"]["tokens"]["mean"], tokens as f64);
}

#[test]
fn a_paused_agent_stops_it_and_no_fallback_stands_in() {
    let world = history();
    let fallback = world.agent([accept()]);
    let supervisor = world.agent([rate_limited(3600), perfect()]);
    let mut verifier = world.agent([rate_limited(3600)]).config();
    verifier["fallback"] = json!([fallback.config()]);
    let more = json!({"fallback": [fallback.config()], "verifier": verifier});
    configure(&world, &supervisor, more);
    for reviews_left in [2, 1] {
        let view = eval(&world, &["--yes", "--cases", "1"], 1);
        let left = json!({"reviewers": reviews_left, "verifier": 2});
        assert_eq!(view["calls_left"], left);
    }
    assert!(fallback.calls().is_empty());
}

#[test]
fn a_reviewer_that_fails_finds_nothing_and_is_asked_again_by_the_next_run() {
    let world = history();
    let supervisor = world.agent([sh("exit 1"), sh("exit 1"), perfect()]);
    let mut elsewhere = named("elsewhere", &world.agent([accept()]));
    elsewhere["paths"] = json!(["db/**"]);
    configure(&world, &supervisor, json!({"reviewers": [elsewhere]}));
    let view = eval(&world, &["--yes", "--cases", "1"], 0);
    assert_eq!(view["reviewers"][0]["unanswered"], 1);
    assert_eq!(figures(&view["together"]), json!([0, 0, 1, 3]));
    assert_eq!(figures(&view["reviewers"][1]), json!([0, 0, 0, 0]));
    let view = eval(&world, &["--yes", "--cases", "1"], 0);
    assert_eq!(figures(&view["together"]), json!([1, 0, 1, 2]));
}

#[test]
fn a_history_with_no_fix_and_wrong_flags_are_refused() {
    let world = crate::world();
    configure(&world, &world.agent([accept()]), json!({}));
    let refused = world.galley(&["eval", "--yes"]).exits(1).stderr;
    assert!(refused.contains("no bug fix"), "{refused}");
    for flag in ["--cases=0", "--max-cost-usd=NaN", "--max-cost-usd=-1"] {
        world.galley(&["eval", flag]).exits(2);
    }
}

#[test]
fn the_report_says_what_became_of_each_reviewers_findings() {
    let world = crate::world();
    let ruling = json!({"id": "F2", "ruling": "refuted", "reason": "It is guarded"});
    let verifier = world.agent([answer(json!({"rulings": [ruling]}))]);
    let wrong = finding("high", "calc.txt", 1, "The header leaks");
    let reviews = [revise([bug(), wrong]), accept().verify("fixed")];
    let task = world.task("t").budget(2).executor([MAKE, FIX]);
    let task = task.supervisor(reviews);
    world.run_task(&task.set("supervisor.verifier", verifier.config()));
    let view = world.galley(&["report", "-o", "json"]).exits(0).json();
    assert_eq!(view["reviewers"]["supervisor"]["raised"], 2);
    let text = world.galley(&["report"]).exits(0).stdout;
    assert!(text.contains("1 fixed · 1 refuted"), "{text}");
}
