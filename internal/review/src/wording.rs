//! Whether two titles describe the same fault.
//!
//! A wrong merge hides a fault, while a missed one only lists it twice, so doubt keeps reports
//! apart. The answer depends on the two titles alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Words that say nothing about which fault is meant.
const FILLER: &str = "a an the of to in on at by for from with without and or but if when while \
    is are was be been being it its this that these there here not no never can could may might \
    will would should must does do doesn isn has have as than then so into via possible possibly \
    potential potentially missing lack lacks cause causes caused lead leads issue problem bug \
    risk case check checked unchecked add need needs use used uses using get gets happen happens \
    occur occurs equal equals before after guard guarded unguarded s t \
    causing which instead";

/// Words count as alike if they begin with the same letters, as `validate` and `validation` do.
const STEM_LETTERS: usize = 4;
/// Two faults in one function share its name, so similar titles have more stems in common.
const MIN_SHARED_STEMS: usize = 5;
/// How much of the shorter title has to be in the other.
const MIN_SHARED_PERCENT: usize = 57;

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

    fn sorted_numbers<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Vec<usize> {
        let numbers: BTreeSet<usize> = words.map(|word| self.number(word)).collect();
        numbers.into_iter().collect()
    }
}

/// The words of one title. Only wordings from the same [`Vocabulary`] can be compared.
pub(crate) struct Wording {
    /// The number of the whole title, in lower case.
    title: usize,
    /// Its words without filler, sorted.
    words: Vec<usize>,
    /// A bit for each of `words`, which rules out most titles at once. Words may share a bit.
    word_bits: u64,
    /// The first letters of those words, sorted.
    stems: Vec<usize>,
    /// Those of the words that are figures, sorted.
    figures: Vec<usize>,
}

impl Wording {
    pub fn new(title: &str, vocabulary: &mut Vocabulary) -> Self {
        let spaced = spaced(title);
        let telling = || {
            spaced
                .split_whitespace()
                .filter(|word| !FILLER_WORDS.contains(word))
        };
        let is_figure = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
        let words = vocabulary.sorted_numbers(telling());
        Self {
            title: vocabulary.number(&title.to_lowercase()),
            word_bits: words.iter().fold(0, |bits, word| bits | 1 << (word % 64)),
            words,
            stems: vocabulary.sorted_numbers(telling().map(stem)),
            figures: vocabulary.sorted_numbers(telling().filter(is_figure)),
        }
    }

    /// Whether one title says all that the other says.
    pub fn is_same(&self, other: &Self) -> bool {
        if self.title == other.title {
            return true;
        }
        let common_bits = self.word_bits & other.word_bits;
        (common_bits == self.word_bits || common_bits == other.word_bits)
            && self.words.len().min(other.words.len()) >= 2
            && one_holds_the_other(&self.words, &other.words)
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if self.is_same(other) {
            return Likeness::Same;
        }
        let shared = count_shared(&self.stems, &other.stems);
        // One sentence about two different values is about two faults.
        if shared < MIN_SHARED_STEMS || !one_holds_the_other(&self.figures, &other.figures) {
            return Likeness::Different;
        }
        match 100 * shared / self.stems.len().min(other.stems.len()) {
            percent @ MIN_SHARED_PERCENT.. => Likeness::Similar(percent),
            _ => Likeness::Different,
        }
    }
}

/// Whether one of two sorted lists has every number of the other.
fn one_holds_the_other(a: &[usize], b: &[usize]) -> bool {
    count_shared(a, b) == a.len().min(b.len())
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

static FILLER_WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());

/// `text` in lower case, with spaces between its words and nothing else.
fn spaced(text: &str) -> String {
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
    spaced
}

fn stem(word: &str) -> &str {
    let end = word.char_indices().nth(STEM_LETTERS);
    end.map_or(word, |(at, _)| &word[..at])
}
