//! The hosts, keys and logins that an ACP program is lent, for services that no test can reach.

use galley_testkit::Scratch;
use serde_json::json;

use super::*;

const KEYS: [&str; 6] = [
    "ANTHROPIC_API_KEY",
    "ELSEWHERE_KEY",
    "GEMINI_API_KEY",
    "GH_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "OPENAI_API_KEY",
];

struct Lent {
    urls: Vec<String>,
    keys: Vec<&'static str>,
    /// The content of every file that is made in the new home.
    files: String,
}

/// What `program` gets from a user who has all of [`KEYS`], and `files` in the home.
fn lent(program: AcpProgram, model: Option<&str>, files: &[(&str, &str)]) -> Lent {
    let scratch = Scratch::empty();
    for (name, content) in files {
        scratch.write(scratch.home.join(name), content);
    }
    let mut variables = BTreeMap::from(KEYS.map(|name| (name.into(), "dummy".into())));
    variables.insert("HOME".into(), scratch.home.clone().into());
    let environment = Environment {
        variables,
        program: None,
        is_root: false,
    };
    let request = SandboxRequest {
        cli: &program.cli(),
        model,
        cwd: &scratch.out,
        timeout: Duration::ZERO,
        is_interactive: false,
        conversation: scratch.dir.join("conversation"),
        outbox: scratch.dir.join("outbox"),
        project: &Default::default(),
        scope: &ProcessScope::new(),
    };
    let spec = Spec::new(scratch.dir.join("sandboxes"), &scratch.out);
    let needs = Needs::gather(&request, &environment, spec).unwrap();
    let mut keys = KEYS.to_vec();
    keys.retain(|name| needs.variables.contains_key(OsStr::new(name)));
    let files = needs.spec.home_files.into_values().flatten().collect();
    Lent {
        urls: needs.spec.model_urls,
        keys,
        files: String::from_utf8(files).unwrap(),
    }
}

#[test]
fn gemini_gets_the_hosts_and_the_login_of_its_way_of_signing_in() {
    let login = (".gemini/oauth_creds.json", "dummy-login");
    let by_key = lent(AcpProgram::Gemini, None, &[login]);
    assert_eq!(by_key.urls, ["https://generativelanguage.googleapis.com"]);
    assert_eq!(by_key.keys, ["GEMINI_API_KEY"]);
    assert!(!by_key.files.contains("dummy-login"));

    let settings =
        r#"{"privacy": 1, /* mine */ "security": {"auth": {"selectedType": "oauth-personal"}}}"#;
    let signed_in = lent(
        AcpProgram::Gemini,
        None,
        &[login, (".gemini/settings.json", settings)],
    );
    assert_eq!(
        signed_in.urls,
        [
            "https://cloudcode-pa.googleapis.com",
            "https://oauth2.googleapis.com"
        ]
    );
    for words in [
        "dummy-login",
        "oauth-personal",
        r#""usageStatisticsEnabled":false"#,
    ] {
        assert!(signed_in.files.contains(words), "{words}");
    }
}

#[test]
fn qwen_gets_the_providers_in_its_settings() {
    let models = json!([
        {"id": "a", "baseUrl": "https://elsewhere.test/v1", "envKey": "ELSEWHERE_KEY"},
        {"id": "b", "baseUrl": "$UNKNOWN"},
    ]);
    let settings = json!({"modelProviders": {"openai": models}}).to_string();
    let lent = lent(
        AcpProgram::Qwen,
        None,
        &[(".qwen/settings.json", &settings)],
    );
    assert_eq!(lent.urls, ["https://elsewhere.test/v1"]);
    assert_eq!(lent.keys, ["ELSEWHERE_KEY", "OPENAI_API_KEY"]);
}

#[test]
fn opencode_gets_only_the_provider_of_its_model() {
    let logins = json!({
        "openai": {"type": "oauth", "access": "dummy-access", "refresh": "dummy-refresh"},
        "elsewhere": {"type": "api", "key": "dummy-elsewhere"},
    });
    let catalogue =
        json!({"elsewhere": {"api": "https://elsewhere.test", "env": ["ELSEWHERE_KEY"]}});
    let files = [
        (".local/share/opencode/auth.json", &*logins.to_string()),
        (".cache/opencode/models.json", &*catalogue.to_string()),
        (
            ".config/opencode/opencode.jsonc",
            "{\n// Mine\n\"model\": \"elsewhere/a\",}",
        ),
    ];
    let usual = lent(AcpProgram::OpenCode, None, &files);
    assert_eq!(usual.urls[1..], ["https://elsewhere.test"]);
    assert_eq!(usual.keys, ["ELSEWHERE_KEY"]);
    assert!(usual.files.contains("dummy-elsewhere") && !usual.files.contains("dummy-access"));

    let named = lent(AcpProgram::OpenCode, Some("openai/b"), &files);
    assert_eq!(
        named.urls[1..],
        ["https://api.openai.com", "https://chatgpt.com"]
    );
    assert_eq!(named.keys, ["OPENAI_API_KEY"]);
    assert!(named.files.contains("dummy-access") && !named.files.contains("dummy-refresh"));

    let any = lent(AcpProgram::OpenCode, None, &[]);
    assert_eq!(any.keys, ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]);
}
