//! Whether two reports describe the same fault.
//!
//! A wrong merge hides a fault, while a missed one only lists it twice, so doubt keeps reports apart.

use std::collections::BTreeSet;

const FILLER: &str = "a an the of to in on at by for from with without and or but if when while is are was be been \
    being it its this that these there here not no never can could may might will would should must does do doesn \
    isn has have as than then so into via possible possibly potential potentially missing lack lacks cause causes \
    caused lead leads issue problem bug risk case check checked unchecked add need needs use used uses using get gets \
    happen happens occur occurs equal equals before after guard guarded unguarded s t";

/// Kinds of fault, each with the words that name it. The first word stands for the rest.
const FAULTS: &[&str] = &[
    "divide division divisor denominator div modulo",
    "null nil none undefined nullptr npe dereference deref",
    "leak close unclosed release unreleased dispose",
    "injection inject sqli unescaped escape unsanitized unsanitised sanitize sanitise parameterized concatenated",
    "race racy unsynchronized unsynchronised concurrent concurrently toctou",
    "deadlock",
    "bounds boundary oob overrun",
    "overflow underflow wraparound",
    "typo misspelled misspelt spelling misspelling",
    "unused dead unreachable",
    "swallowed ignored discarded unhandled uncaught",
    "hardcoded",
    "slow quadratic inefficient",
    "infinite endless forever",
    "untested coverage",
    "undocumented docstring documentation",
    "traversal",
    "xss",
    "rounding truncate precision",
    "stale outdated invalidate invalidation",
    "authorization authorisation authorize unauthorized authz",
    "authentication authenticate unauthenticated",
];

const SYNONYMS: &[&str] = &[
    "zero 0",
    "unclear confusing misleading vague ambiguous cryptic",
    "message text wording",
    "name naming rename identifier",
    "error exception err failure",
    "crash panic throw raise abort",
    "wrong incorrect invalid bad",
    "secret password credential",
    "connection conn",
    "parameter param argument arg",
    "function method fn",
    "validate validation verify",
    "compare comparison",
];

const PHRASES: &[(&str, &str)] = &[
    ("off by one", "bounds"),
    ("out of range", "bounds"),
    ("past the end", "bounds"),
    ("one too many", "bounds"),
    ("iteration too many", "bounds"),
    ("never ends", "infinite"),
    ("never terminates", "infinite"),
    ("not terminate", "infinite"),
    ("lock held", "lock leak"),
    ("hard coded", "hardcoded"),
    ("never used", "unused"),
    ("not used", "unused"),
    ("left open", "leak"),
    ("not handled", "unhandled"),
    ("thread safe", "race"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Different,
    /// With the share of their words that they have in common, in percent.
    Similar(usize),
    /// One says all that the other says.
    Same,
}

pub(crate) struct Wording {
    title: String,
    words: BTreeSet<String>,
    /// The title's words and the detail's.
    all_words: BTreeSet<String>,
}

impl Wording {
    pub fn new(title: &str, detail: &str) -> Self {
        let words = words(title);
        Self {
            title: title.to_lowercase(),
            all_words: &words | &self::words(detail),
            words,
        }
    }

    fn faults(&self) -> BTreeSet<&str> {
        let names = FAULTS.iter().filter_map(|group| group.split(' ').next());
        names.filter(|name| self.words.contains(*name)).collect()
    }

    fn differs_in_one_word(&self, other: &Self) -> bool {
        let [mine, theirs] =
            [self, other].map(|one| one.title.split_whitespace().collect::<Vec<_>>());
        mine.len() == theirs.len() && mine.iter().zip(&theirs).filter(|(a, b)| a != b).count() == 1
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        let shared = self.words.intersection(&other.words).count();
        let fewer = self.words.len().min(other.words.len());
        let (mine, theirs) = (self.faults(), other.faults());
        let same_fault = !mine.is_disjoint(&theirs);
        let agreed = same_fault || (mine.is_empty() && theirs.is_empty());
        if self.title == other.title || (agreed && shared == fewer && (shared >= 2 || same_fault)) {
            return Likeness::Same;
        }
        let in_titles = overlap(&self.words, &other.words);
        let in_all = overlap(&self.all_words, &other.all_words);
        let names_things = mine.contains("unused") || self.differs_in_one_word(other);
        let alike = if same_fault && shared == 1 && (mine != theirs || names_things) {
            // The same kind of fault in two things, or two faults of one thing.
            in_all >= 65
        } else if same_fault {
            shared >= 2 || in_titles >= 30 || in_all >= 30
        } else if !mine.is_empty() && !theirs.is_empty() {
            false
        } else {
            // Two faults in one function share its name, so this takes more than a common subject.
            // A crash is a symptom, and may be that of the fault which the other names.
            let symptom = [self, other]
                .iter()
                .any(|one| one.faults().is_empty() && one.words.contains("crash"));
            let detailed = self.all_words.intersection(&other.all_words).count() >= 6;
            (shared >= 2 && shared == fewer && in_titles >= 75)
                || (shared >= 3 && in_titles >= if agreed { 55 } else { 70 })
                || (symptom && !agreed && shared >= 2 && in_titles >= 55)
                || (detailed && shared > 0 && in_all >= 65)
        };
        if alike {
            Likeness::Similar(in_titles.max(in_all))
        } else {
            Likeness::Different
        }
    }
}

/// The Dice coefficient, in percent.
fn overlap(a: &BTreeSet<String>, b: &BTreeSet<String>) -> usize {
    200 * a.intersection(b).count() / (a.len() + b.len()).max(1)
}

fn words(text: &str) -> BTreeSet<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut previous = ' ';
    for character in text.chars() {
        // Scripts without spaces are compared by character.
        if (previous.is_lowercase() && character.is_uppercase())
            || ('\u{2e80}'..='\u{9fff}').contains(&character)
        {
            spaced.push(' ');
        }
        spaced.extend(
            if character.is_alphanumeric() {
                character
            } else {
                ' '
            }
            .to_lowercase(),
        );
        previous = character;
    }
    let spaced = PHRASES
        .iter()
        .fold(spaced, |text, (phrase, word)| text.replace(phrase, word));
    spaced
        .split_whitespace()
        .filter(|word| !FILLER.split(' ').any(|filler| filler == *word))
        .map(root)
        .collect()
}

fn root(word: &str) -> String {
    static ROOTS: std::sync::LazyLock<std::collections::BTreeMap<&str, &str>> =
        std::sync::LazyLock::new(|| {
            let groups = FAULTS
                .iter()
                .chain(SYNONYMS)
                .filter_map(|group| Some((group, group.split(' ').next()?)));
            groups
                .flat_map(|(group, first)| group.split(' ').map(move |word| (stem(word), first)))
                .collect()
        });
    let stem = stem(word);
    ROOTS.get(stem).map_or(stem, |root| root).to_owned()
}

fn stem(word: &str) -> &str {
    let cut = |ending| {
        word.strip_suffix(ending)
            .filter(|stem: &&str| stem.len() >= 3)
    };
    let stem = ["ing", "ed", "es", "ly", "s", "e"]
        .into_iter()
        .find_map(cut)
        .filter(|_| !word.ends_with("ss"));
    // "logged" is "log".
    let is_doubled = |stem: &str| {
        ["gg", "mm", "nn", "pp", "tt"]
            .iter()
            .any(|ending| stem.ends_with(ending))
    };
    stem.map_or(word, |stem| {
        if is_doubled(stem) {
            &stem[..stem.len() - 1]
        } else {
            stem
        }
    })
}
