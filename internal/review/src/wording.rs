//! Whether two reports describe the same fault.
//!
//! A wrong merge hides a fault, while a missed one only lists it twice, so doubt keeps reports
//! apart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Words that say nothing about which fault is meant.
const FILLER: &str = "a an the of to in on at by for from with without and or but if when while \
    is are was be been being it its this that these there here not no never can could may might \
    will would should must does do doesn isn has have as than then so into via possible possibly \
    potential potentially missing lack lacks cause causes caused lead leads issue problem bug \
    risk case check checked unchecked add need needs use used uses using get gets happen happens \
    occur occurs equal equals before after guard guarded unguarded s t";

/// Kinds of fault, each with the words that name it. The first word stands for the rest.
const FAULTS: &[&str] = &[
    "divide division divisor denominator div modulo",
    "null nil none undefined nullptr npe dereference deref",
    "leak close unclosed release unreleased dispose",
    "injection inject sqli unescaped escape unsanitized unsanitised sanitize sanitise \
     parameterized concatenated",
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

// A wording keeps the kinds of fault that it names as the bits of one number.
const _: () = assert!(FAULTS.len() <= u64::BITS as usize);

/// Groups of words with one meaning. The first word stands for the rest.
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

/// Phrases, each with the words that replace it.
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

/// How alike two reports are, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Different,
    /// With the share of their words that they have in common, in percent.
    Similar(usize),
    /// One says all that the other says.
    Same,
}

/// Gives each word a number, since numbers are much quicker to compare than text.
#[derive(Default)]
pub(crate) struct Vocabulary {
    numbers: BTreeMap<String, usize>,
}

impl Vocabulary {
    fn number(&mut self, word: &str) -> usize {
        if let Some(&number) = self.numbers.get(word) {
            return number;
        }
        let number = self.numbers.len();
        self.numbers.insert(word.to_owned(), number);
        number
    }

    fn sorted_numbers(&mut self, words: &BTreeSet<String>) -> Vec<usize> {
        let mut numbers: Vec<usize> = words.iter().map(|word| self.number(word)).collect();
        numbers.sort_unstable();
        numbers
    }
}

/// The words of one report. Only wordings from the same [`Vocabulary`] can be compared.
pub(crate) struct Wording {
    /// The number of the whole title, in lower case.
    title: usize,
    /// The title as it is written, word for word.
    literal_words: Vec<usize>,
    /// The title's telling words, sorted.
    words: Vec<usize>,
    /// A bit for each of `words`, which rules out most titles at once. Words may share a bit.
    word_bits: u64,
    /// The title's telling words and the detail's, sorted.
    all_words: Vec<usize>,
    /// A bit for each of [`FAULTS`] that the title names.
    faults: u64,
    says_unused: bool,
    says_crash: bool,
}

impl Wording {
    pub fn new(title: &str, detail: &str, vocabulary: &mut Vocabulary) -> Self {
        let in_title = telling_words(title);
        let mut in_all = telling_words(detail);
        in_all.extend(in_title.iter().cloned());
        let mut faults = 0;
        for word in &in_title {
            faults |= FAULT_BITS.get(word.as_str()).unwrap_or(&0);
        }
        let words = vocabulary.sorted_numbers(&in_title);
        let word_bits = words.iter().fold(0, |bits, word| bits | 1 << (word % 64));
        let title = title.to_lowercase();
        let literal_words = title.split_whitespace();
        Self {
            title: vocabulary.number(&title),
            literal_words: literal_words.map(|word| vocabulary.number(word)).collect(),
            words,
            word_bits,
            all_words: vocabulary.sorted_numbers(&in_all),
            faults,
            says_unused: in_title.contains("unused"),
            says_crash: in_title.contains("crash"),
        }
    }

    /// Whether one title says all that the other says.
    pub fn is_same(&self, other: &Self) -> bool {
        if self.title == other.title {
            return true;
        }
        let common_bits = self.word_bits & other.word_bits;
        if common_bits != self.word_bits && common_bits != other.word_bits {
            return false;
        }
        let shared = count_shared(&self.words, &other.words);
        let is_contained = shared == self.words.len() || shared == other.words.len();
        is_contained && (self.shares_fault(other) || (shared >= 2 && self.agrees_on_fault(other)))
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if self.is_same(other) {
            return Likeness::Same;
        }
        let shared = count_shared(&self.words, &other.words);
        if shared == 0 {
            return Likeness::Different;
        }
        let shared_in_all = count_shared(&self.all_words, &other.all_words);
        let in_titles = overlap(shared, &self.words, &other.words);
        let in_all = overlap(shared_in_all, &self.all_words, &other.all_words);
        let alike = if self.shares_fault(other) {
            let may_differ = self.faults != other.faults || self.says_unused;
            if shared == 1 && (may_differ || self.differs_in_one_word(other)) {
                // This may be the same kind of fault in two things, or two faults of one thing.
                in_all >= 65
            } else {
                shared >= 2 || in_titles >= 30 || in_all >= 30
            }
        } else if self.faults != 0 && other.faults != 0 {
            false
        } else {
            // Two faults in one function share its name, so this takes more than a common subject.
            let agreed = self.agrees_on_fault(other);
            let is_contained = shared == self.words.len() || shared == other.words.len();
            let symptom = self.is_symptom() || other.is_symptom();
            (shared >= 2 && is_contained && in_titles >= 75)
                || (shared >= 3 && in_titles >= if agreed { 55 } else { 70 })
                || (symptom && !agreed && shared >= 2 && in_titles >= 55)
                || (shared_in_all >= 6 && in_all >= 65)
        };
        if alike {
            Likeness::Similar(in_titles.max(in_all))
        } else {
            Likeness::Different
        }
    }

    fn shares_fault(&self, other: &Self) -> bool {
        self.faults & other.faults != 0
    }

    /// Whether both name one kind of fault, or neither names any.
    fn agrees_on_fault(&self, other: &Self) -> bool {
        self.shares_fault(other) || self.faults | other.faults == 0
    }

    /// Whether it only tells of a crash, which may come from the fault that another report names.
    fn is_symptom(&self) -> bool {
        self.faults == 0 && self.says_crash
    }

    fn differs_in_one_word(&self, other: &Self) -> bool {
        let pairs = self.literal_words.iter().zip(&other.literal_words);
        self.literal_words.len() == other.literal_words.len()
            && pairs.filter(|(mine, theirs)| mine != theirs).count() == 1
    }
}

/// How many numbers two sorted lists have in common.
fn count_shared(mut a: &[usize], mut b: &[usize]) -> usize {
    let mut shared = 0;
    while let ([first_a, rest_a @ ..], [first_b, rest_b @ ..]) = (a, b) {
        if *first_a == *first_b {
            shared += 1;
        }
        if *first_a <= *first_b {
            a = rest_a;
        }
        if *first_b <= *first_a {
            b = rest_b;
        }
    }
    shared
}

/// The Dice coefficient, in percent, of two lists that have `shared` words in common.
fn overlap(shared: usize, a: &[usize], b: &[usize]) -> usize {
    200 * shared / (a.len() + b.len()).max(1)
}

static FILLER_WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());

/// The bit of each kind of fault, by the word that stands for it.
static FAULT_BITS: LazyLock<BTreeMap<&str, u64>> = LazyLock::new(|| {
    let kinds = FAULTS.iter().enumerate();
    kinds
        .map(|(index, group)| (first_word(group), 1 << index))
        .collect()
});

/// The word that stands for each stem of [`FAULTS`] and [`SYNONYMS`].
static ROOTS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let mut roots = BTreeMap::new();
    for group in FAULTS.iter().chain(SYNONYMS) {
        for word in group.split(' ') {
            roots.insert(stem(word), first_word(group));
        }
    }
    roots
});

fn first_word(group: &str) -> &str {
    group.split_once(' ').map_or(group, |(first, _)| first)
}

/// The roots of the words in `text`, without filler.
fn telling_words(text: &str) -> BTreeSet<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut previous = ' ';
    for character in text.chars() {
        let starts_camel_word = previous.is_lowercase() && character.is_uppercase();
        // Scripts without spaces are compared by character.
        let is_own_word = ('\u{2e80}'..='\u{9fff}').contains(&character);
        if starts_camel_word || is_own_word {
            spaced.push(' ');
        }
        if character.is_alphanumeric() {
            spaced.extend(character.to_lowercase());
        } else {
            spaced.push(' ');
        }
        previous = character;
    }
    for (phrase, word) in PHRASES {
        if spaced.contains(phrase) {
            spaced = spaced.replace(phrase, word);
        }
    }
    let words = spaced.split_whitespace();
    let telling = words.filter(|word| !FILLER_WORDS.contains(word));
    telling.map(root).collect()
}

fn root(word: &str) -> String {
    let stem = stem(word);
    ROOTS.get(stem).map_or(stem, |root| root).to_owned()
}

fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 6] = ["ing", "ed", "es", "ly", "s", "e"];
    const DOUBLED: [&str; 5] = ["gg", "mm", "nn", "pp", "tt"];
    if word.ends_with("ss") {
        return word;
    }
    let mut stems = ENDINGS.iter().filter_map(|end| word.strip_suffix(end));
    match stems.find(|stem| stem.len() >= 3) {
        // "logged" is "log".
        Some(stem) if DOUBLED.iter().any(|end| stem.ends_with(end)) => &stem[..stem.len() - 1],
        Some(stem) => stem,
        None => word,
    }
}
