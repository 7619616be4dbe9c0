//! Remotes whose host is an alias in the user's SSH settings.

/// The SSH hosts of the public forges.
const PUBLIC_HOSTS: [&str; 8] = [
    "github.com",
    "ssh.github.com",
    "gitlab.com",
    "altssh.gitlab.com",
    "codeberg.org",
    "gitea.com",
    "ssh.dev.azure.com",
    "vs-ssh.visualstudio.com",
];

/// `url`, with an SSH alias replaced by the host that `look_up` gives for it.
///
/// A company's real host name stays, even if SSH goes to another, since its API is not there.
pub fn without_ssh_alias(url: &str, look_up: impl FnOnce(&str) -> Option<String>) -> String {
    let Some((start, written)) = ssh_host(url) else {
        return url.to_owned();
    };
    let is_alias_of = |real: &String| {
        PUBLIC_HOSTS.contains(&real.as_str())
            || !written.contains('.')
            || written.contains('_')
            || written.starts_with(real)
    };
    match look_up(written).filter(is_alias_of) {
        Some(real) => format!("{}{real}{}", &url[..start], &url[start + written.len()..]),
        None => url.to_owned(),
    }
}

/// The host of an SSH URL, and where in the URL it starts.
fn ssh_host(url: &str) -> Option<(usize, &str)> {
    let (start, authority) = match url.split_once("://") {
        Some((scheme, rest)) if scheme.contains("ssh") => {
            (scheme.len() + 3, rest.split('/').next()?)
        }
        Some(_) => return None,
        None => (0, url.split_once(':')?.0),
    };
    let user = authority.rfind('@').map_or(0, |at| at + 1);
    let host = authority[user..].split(':').next()?;
    (!host.is_empty() && !host.contains('/')).then_some((start + user, host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_replaced_and_a_real_name_stays() {
        for (url, real, expected) in [
            ("git@work:a/b.git", "git.x.test", "git@git.x.test:a/b.git"),
            ("work.test:a/b", "github.com", "github.com:a/b"),
            (
                "git@github.com_work:a/b",
                "github.com",
                "git@github.com:a/b",
            ),
            (
                "ssh://git@x.test-2:22/a/b",
                "x.test",
                "ssh://git@x.test:22/a/b",
            ),
            (
                "git@ado:v3/o/p/r",
                "ssh.dev.azure.com",
                "git@ssh.dev.azure.com:v3/o/p/r",
            ),
            ("git@git.x.test:a/b", "10.0.0.1", "git@git.x.test:a/b"),
            ("https://work/a/b", "github.com", "https://work/a/b"),
            ("../a:b/c", "github.com", "../a:b/c"),
        ] {
            assert_eq!(without_ssh_alias(url, |_| Some(real.into())), expected);
        }
    }

    #[test]
    fn a_url_with_no_alias_stays_as_it_is() {
        let samples = [
            "git@work:a/b.git",
            "ssh://git@work:22/a/b",
            "https://[::1]/a",
        ];
        galley_testkit::fuzz(&samples, |text| {
            assert_eq!(without_ssh_alias(text, |_| None), text);
            without_ssh_alias(text, |_| Some("example.com".into()));
        });
    }
}
