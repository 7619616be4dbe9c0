//! Choosing a back end.

use galley_contract::ErrorKind;
use galley_sandbox::{Backend, Strength};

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
fn when_none_starts_the_error_has_the_cause_and_a_remedy() {
    let missing = Backend::Bubblewrap("/no/such/bwrap".into());
    let error = Backend::first_that_starts(vec![missing], &helper()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NeedsUser);
    assert!(error.message().contains("/no/such/bwrap"), "{error}");
    assert_eq!(error.hints().len(), 2);
}

#[test]
fn the_strongest_is_chosen() {
    let Some(site) = full_site() else { return };
    for at_least in [Strength::Partial, Strength::Full] {
        assert_eq!(Backend::choose(at_least, &helper()).unwrap(), site.backend);
    }
}
