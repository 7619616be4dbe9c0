//! Keeping API keys out of snippets and messages. It works on words, as a file with a fault may not
//! parse.

use std::collections::HashSet;

/// The starts of the words in a file that have to be masked.
#[derive(Debug, Default)]
pub(crate) struct Secrets(HashSet<String>);

fn is_separator(character: char) -> bool {
    character.is_whitespace() || ":=,\"'`{}[]#".contains(character)
}

/// The part by which a word is recognised. A message may hold a key cut short, or in lower case as
/// a key path.
fn start_of(word: &str) -> String {
    word[..word.floor_char_boundary(24)].to_lowercase()
}

impl Secrets {
    /// Finds whatever follows a name like `glm_api_key`, however misspelt, and whatever looks like
    /// a key.
    pub fn find<'a>(text: &'a str, known: impl Iterator<Item = &'a str>) -> Self {
        let mut found: HashSet<String> = known
            .flat_map(|key| key.split(is_separator))
            .map(str::to_owned)
            .collect();
        let mut follows_name = false;
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            if word.is_empty() || word.starts_with(['|', '>', '&', '!']) || word == "-" {
                continue;
            }
            let lower = word.to_lowercase();
            let is_key = piece.ends_with([':', '=']);
            let looks_random = word.len() >= 24
                && word.contains(|c: char| c.is_ascii_digit())
                && !word.contains('/');
            if follows_name && !is_key || looks_random {
                found.insert(word.to_owned());
            }
            follows_name = (is_key || word.contains('_'))
                && ["key", "api", "token", "secret"]
                    .iter()
                    .any(|part| lower.contains(part));
        }
        found.retain(|word| word.len() >= 4 && !word.ends_with("api_key"));
        Self(found.iter().map(|word| start_of(word)).collect())
    }

    /// `text` with stars for secrets, and every byte offset as it was.
    pub fn hide(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let mut hidden = String::with_capacity(text.len());
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            if self.0.contains(&start_of(word)) {
                hidden.extend(std::iter::repeat_n('*', word.len()));
                hidden.push_str(&piece[word.len()..]);
            } else {
                hidden.push_str(piece);
            }
        }
        hidden
    }
}
