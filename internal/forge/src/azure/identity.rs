//! Whose token it is, and who may push.

use serde_json::Value;

use super::Azure;
use crate::error::{Result, unless_refused};
use crate::forge::User;
use crate::http::{encode, required, text};

/// The security namespace of git repositories, and its bit for "Contribute".
const GIT_SECURITY: &str = "2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87";
const CONTRIBUTE: u64 = 4;

impl Azure {
    /// The identity that the token belongs to.
    pub(super) fn me(&self) -> Result<&Value> {
        if let Some(me) = self.me.get() {
            return Ok(me);
        }
        let connection = self
            .client
            .get(&format!("{}/_apis/connectionData", self.collection))?;
        required(connection["authenticatedUser"]["id"].as_str(), "user id")?;
        Ok(self
            .me
            .get_or_init(|| connection["authenticatedUser"].clone()))
    }

    pub(super) fn may_contribute(&self, user: &User) -> Result<bool> {
        let Some(descriptor) = self.descriptor(user)? else {
            return Ok(false);
        };
        let repository = self
            .client
            .get(self.pulls.trim_end_matches("/pullRequests"))?;
        let token = format!(
            "repoV2/{}/{}",
            text(&repository["project"]["id"]),
            text(&repository["id"])
        );
        let query = format!(
            "token={}&descriptors={}&includeExtendedInfo=true",
            encode(&token),
            encode(&descriptor)
        );
        let lists = self.client.list(&format!(
            "{}/_apis/accesscontrollists/{GIT_SECURITY}?{query}",
            self.collection
        ))?;
        let mut entries = lists
            .iter()
            .filter_map(|list| list["acesDictionary"].as_object())
            .flatten();
        Ok(entries.any(|(holder, entry)| {
            let has =
                |side: &str| entry["extendedInfo"][side].as_u64().unwrap_or(0) & CONTRIBUTE != 0;
            holder.eq_ignore_ascii_case(&descriptor)
                && has("effectiveAllow")
                && !has("effectiveDeny")
        }))
    }

    /// The name by which access lists know a user.
    fn descriptor(&self, user: &User) -> Result<Option<String>> {
        let url = format!(
            "{}/_apis/identities?identityIds={}",
            self.collection,
            encode(&user.id)
        );
        match unless_refused(self.client.list(&url))? {
            Some(found) => Ok(found.first().and_then(descriptor_of)),
            None => {
                Ok(descriptor_of(self.me()?).and_then(|own| in_same_directory(&own, &user.name)))
            }
        }
    }
}

/// An identity's descriptor. The reference shows one string, while the published types have its two
/// halves.
fn descriptor_of(identity: &Value) -> Option<String> {
    match &identity["descriptor"] {
        Value::String(whole) => Some(whole.clone()),
        halves => Some(format!(
            "{};{}",
            halves["identityType"].as_str()?,
            halves["identifier"].as_str()?
        )),
    }
}

/// The descriptor of the user `name`, derived from one's own.
///
/// The cloud keeps identities on another host, where the token does not go. There a descriptor is
/// the directory and the sign-in name, so a colleague's follows from one's own. A wrong one names
/// nobody, and grants nothing.
fn in_same_directory(own: &str, name: &str) -> Option<String> {
    let (directory, _) = own.split_once('\\')?;
    let known = directory.starts_with("Microsoft.IdentityModel.Claims.ClaimsIdentity;");
    if !known || !name.contains('@') || name.contains(',') {
        return None;
    }
    Some(format!("{directory}\\{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_descriptor_is_derived_only_within_a_directory() {
        let directory = "Microsoft.IdentityModel.Claims.ClaimsIdentity;1234";
        let own = format!("{directory}\\me@example.test");
        assert_eq!(
            in_same_directory(&own, "you@example.test"),
            Some(format!("{directory}\\you@example.test"))
        );
        assert_eq!(in_same_directory(&own, ""), None);
        assert_eq!(
            in_same_directory(
                "Microsoft.TeamFoundation.ServiceIdentity;1:Build:2",
                "you@example.test"
            ),
            None
        );
    }
}
