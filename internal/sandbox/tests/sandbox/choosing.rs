//! Choosing a back end.

use galley_contract::SandboxMode;
use galley_sandbox::Backend;

use crate::site::{full_site, helper, sites};

#[test]
fn a_back_end_that_does_not_start_is_passed_over() {
    for site in sites() {
        let candidates = vec![
            Backend::Bubblewrap("/bin/false".into()),
            site.backend.clone(),
        ];
        let chosen = Backend::first_that_starts(candidates, &helper());
        assert_eq!(chosen.unwrap(), site.backend);
    }
}

#[test]
fn when_none_starts_the_cause_is_given() {
    let missing = Backend::Bubblewrap("/no/such/bwrap".into());
    let cause = Backend::first_that_starts(vec![missing], &helper()).unwrap_err();
    assert!(cause.contains("/no/such/bwrap"), "{cause}");
}

#[test]
fn the_strongest_is_chosen() {
    let Some(site) = full_site() else { return };
    for mode in [SandboxMode::Auto, SandboxMode::Full] {
        assert_eq!(Backend::choose(mode, &helper()).unwrap(), site.backend);
    }
}
