use galley_review::{Inspection, redact};

use crate::support::*;

fn hits(text: &str) -> Vec<(u32, String)> {
    let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let found = inspect(Inspection::default(), &[("a", &added)], &[], &[]);
    found
        .secrets
        .into_iter()
        .map(|hit| (hit.line, hit.kind))
        .collect()
}

fn armour(end: &str, label: &str) -> String {
    format!("-----{end} {label}-----")
}

#[test]
fn each_shape_is_found_and_masked_wherever_it_stands() {
    let hex = |length: usize| galley_contract::digest("seed")[..length].to_owned();
    let tokens = [
        ("GitHub token", format!("ghp_{}", random(36))),
        (
            "GitHub token",
            format!("github_pat_{}_{}", random(22), random(59)),
        ),
        ("GitLab token", format!("glpat-{}", random(20))),
        (
            "AWS access key",
            format!("AKIA{}", random(16).to_uppercase()),
        ),
        (
            "Slack token",
            format!(
                "xoxb-{}-{}-{}",
                4_829_105_736_u64,
                9_182_736_450_123_u64,
                random(24)
            ),
        ),
        (
            "Slack webhook",
            format!(
                "hooks.slack.com/services/T{}/B{}/{}",
                "04AB12CD",
                "05EF34GH",
                random(24)
            ),
        ),
        ("Stripe key", format!("sk_live_{}", random(24))),
        ("Anthropic key", format!("sk-ant-api03-{}-AA", random(92))),
        (
            "OpenAI key",
            format!("sk-proj-{}_{}", random(70), random(80)),
        ),
        ("OpenAI key", format!("sk-{}", random(48))),
        ("xAI key", format!("xai-{}", random(80))),
        ("Google API key", format!("AIza{}", random(35))),
        ("Google client secret", format!("GOCSPX-{}", random(28))),
        ("npm token", format!("npm_{}", random(36))),
        ("PyPI token", format!("pypi-AgE{}", random(150))),
        ("Hugging Face token", format!("hf_{}", random(34))),
        ("SendGrid key", format!("SG.{}.{}", random(22), random(43))),
        ("DigitalOcean token", format!("dop_v1_{}", hex(64))),
        ("Shopify token", format!("shpat_{}", hex(32))),
        (
            "age key",
            format!("AGE-SECRET-KEY-1{}", random(58).to_uppercase()),
        ),
    ];
    for (kind, token) in tokens {
        for setting in [
            "@@",
            "key = \"@@\"",
            "é@@é",
            "https://x:@@@host",
            "\"a\\n@@\"",
            "?t%3D@@&",
            "It is @@.",
            "\x1b[31m@@",
        ] {
            let text = setting.replacen("@@", &token, 1);
            assert_eq!(hits(&text), [(1, kind.to_owned())], "{kind} in {setting}");
            assert_eq!(
                redact(&text),
                setting.replacen("@@", "[redacted]", 1),
                "{kind}"
            );
        }
        let removed = inspect(
            Inspection::default(),
            &[("a", &format!("-{token}"))],
            &[],
            &[],
        );
        assert_eq!(removed.secrets, []);
    }
}

#[test]
fn a_private_key_is_found_and_masked_however_it_is_written() {
    let body = [
        format!("{}/{}", random(30), random(33)),
        format!("{}+{}", random(31), random(32)),
        random(6) + "==",
    ];
    let labels = [
        "PRIVATE KEY",
        "RSA PRIVATE KEY",
        "OPENSSH PRIVATE KEY",
        "PGP PRIVATE KEY BLOCK",
    ];
    let fields = [
        "Proc-Type: 4,ENCRYPTED".to_owned(),
        "DEK-Info: AES-128-CBC,0A1B".to_owned(),
        String::new(),
    ];
    for label in labels {
        for separator in [
            "\n",
            "\r\n",
            "\\n",
            " ",
            "\n    ",
            "\\n\" +\n  \"",
            "\n+",
            "\n// ",
        ] {
            for fields in [&[][..], &fields] {
                let lines = [
                    &[armour("BEGIN", label)],
                    fields,
                    &body,
                    &[armour("END", label)],
                ]
                .concat();
                let text = format!("before\nkey: {}\nafter", lines.join(separator));
                assert_eq!(hits(&text), [(2, "private key".to_owned())], "{text}");
                let masked = redact(&text);
                assert!(
                    !masked.contains("aZ7") && masked.ends_with("-----\nafter"),
                    "{masked}"
                );
                assert_eq!(masked.lines().count(), text.lines().count());
            }
        }
    }
    let body = body.join("\n");
    let tail = format!("{body}\n{}", armour("END", labels[0]));
    assert!(!redact(&tail).contains("aZ7"));
    let head = format!("{}\n{}", armour("BEGIN", labels[0]), random(64));
    assert!(!redact(&head).contains("aZ7"));
    assert_eq!(
        hits(&format!(
            "{}\n{}",
            armour("BEGIN", labels[0]),
            "A".repeat(64)
        ))
        .len(),
        1
    );
}

#[test]
fn code_placeholders_and_lockfiles_raise_no_alarm() {
    let begin = armour("BEGIN", "RSA PRIVATE KEY");
    let end = armour("END", "RSA PRIVATE KEY");
    let innocent = [
        format!("const HEADER = \"{begin}\";\nconst FOOTER = \"{end}\";\nverify_everything();"),
        format!("if pem.starts_with(\"{begin}\") {{\n    ParsedKeyMaterialKind::Rsa\n}}"),
        format!("{begin}\n...\n{end}"),
        format!("{begin}\\nMIIEow...\\n{end}"),
        format!("{begin}\n<paste the key here>\n{end}"),
        format!("{}\n{}", armour("BEGIN", "PUBLIC KEY"), random(64)),
        format!("{}\n{}", armour("BEGIN", "CERTIFICATE"), random(64)),
        format!("ghp_{} ghp_{} ghp_short", "x".repeat(36), "0".repeat(36)),
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!(
            "sk-ant-api03-YOUR_KEY_{} sk_test_{}",
            random(40),
            random(24)
        ),
        "xoxb-your-bot-token-goes-here-and-is-long".into(),
        "sk-proj-spinner-with-a-very-long-css-class-name-2".into(),
        format!("task-{0} disk-{0}", random(48)),
        "EURASIANECONOMICUNIONS npm_config_registry_with_a_name_of_36ch hf_hub_download".into(),
        format!(
            "\"integrity\": \"sha512-{}AKIA{}AIza{}==\"",
            random(9),
            random(16).to_uppercase(),
            random(35)
        ),
        format!("checksum = \"{}\"", galley_contract::digest("")),
    ];
    for text in innocent {
        assert_eq!(hits(&text), [], "{text}");
        assert_eq!(redact(&text), text);
    }
}

#[test]
fn any_mix_of_fragments_is_survived() {
    let begin = armour("BEGIN", "PRIVATE KEY");
    let end = armour("END", "PRIVATE KEY");
    let token = format!(" ghp_{} ", random(36));
    let parts = [
        &begin,
        &end,
        &token,
        &random(64),
        "PRIVATE KEY-----",
        "é",
        "\\",
        "n",
        "\n",
        "+",
        "-",
        "sk-",
        "SG.",
        "://a:",
        "@",
        "A_SECRET=",
        "\"",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text: String = (0..rng.usize(0..12))
            .map(|_| rng.choice(parts).unwrap())
            .collect();
        assert!(!redact(&text).contains(token.trim()), "{text}");
        assert!(!text.contains(&token) || !hits(&text).is_empty(), "{text}");
    }
}
