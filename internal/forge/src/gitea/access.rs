//! Who may push to a repository, which Gitea tells only to its administrators.

use serde_json::Value;

use super::{Gitea, user};
use crate::error::{Error, Result, unless_refused};
use crate::forge::User;
use crate::http::encode;

impl Gitea {
    pub(super) fn may_push(&self, who: &User) -> Result<bool> {
        let name = encode(&who.name);
        let route = format!("{}/collaborators/{name}/permission", self.repo);
        let answer = unless_refused(self.api.get(&route))?.unwrap_or_default();
        // Even an administrator is told `read` for a team whose rights are set unit by unit.
        if writes(&answer["permission"]) {
            return Ok(true);
        }
        Ok(unless_refused(self.is_shown_to_push(who))?.unwrap_or(false))
    }

    /// Works the permission out from what any member may read.
    ///
    /// Everyone who may push can be assigned an issue, but so can the members of a team that only
    /// reads the code. Where there is such a team, a person must be found in one that writes.
    fn is_shown_to_push(&self, who: &User) -> Result<bool> {
        let assignees = self.api.list(&format!("{}/assignees", self.repo))?;
        if !assignees.iter().any(|account| user(account).id == who.id) {
            return Ok(false);
        }
        let teams = match self.api.list(&format!("{}/teams", self.repo)) {
            // A person owns the repository, so it has no teams.
            Err(Error::Refused { status: 405, .. }) => Vec::new(),
            listed => listed?,
        };
        if teams.iter().all(team_pushes) {
            return Ok(true);
        }
        for team in teams.iter().filter(|team| team_pushes(team)) {
            let route = format!("teams/{}/members/{}", team["id"], encode(&who.name));
            if unless_refused(self.api.get(&route))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn team_pushes(team: &Value) -> bool {
    matches!(team["permission"].as_str(), Some("admin" | "owner"))
        || writes(&team["units_map"]["repo.code"])
}

fn writes(permission: &Value) -> bool {
    matches!(permission.as_str(), Some("write" | "admin" | "owner"))
}
