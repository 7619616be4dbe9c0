//! Seeded mutations of sample texts, for the parsers that Galley has of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const ROUNDS: u64 = 2000;

/// Characters that parsers split at, and those whose length changes with their case or encoding.
const CHARACTERS: &str = "\n\r\t \0\x1b'\"`\\/:;,.=@#$%&*?!|~-+<>()[]{}0éİß\u{a0}\u{2028}𝒳";

/// Gives `check` each of `samples`, and many mutations of them. A panic names the text that caused
/// it. `GALLEY_FUZZ_ROUNDS` makes the run longer.
#[track_caller]
pub fn fuzz(samples: &[&str], mut check: impl FnMut(&str)) {
    let rounds = std::env::var("GALLEY_FUZZ_ROUNDS").map_or(ROUNDS, |it| it.parse().unwrap());
    let mutations = (0..rounds).map(|seed| mutation(&mut Rng::with_seed(seed), samples));
    for text in samples.iter().map(|it| it.to_string()).chain(mutations) {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&text)));
        assert!(outcome.is_ok(), "the input was {text:?}");
    }
}

fn mutation(rng: &mut Rng, samples: &[&str]) -> String {
    let sample = |rng: &mut Rng| Vec::from_iter(rng.choice(samples).unwrap().chars());
    let span = |rng: &mut Rng, text: &[char]| {
        let start = rng.usize(..=text.len());
        start..text.len().min(start + rng.usize(..12))
    };
    let characters = Vec::from_iter(CHARACTERS.chars());
    let mut text = sample(rng);
    for _ in 0..rng.usize(1..6) {
        let place = span(rng, &text);
        let donor = sample(rng);
        let character = *rng.choice(&characters).unwrap();
        let (place, piece) = match rng.u8(..6) {
            0 => (place, Vec::new()),
            1 => (place.start..text.len(), Vec::new()),
            2 => (place, donor[span(rng, &donor)].to_vec()),
            3 => (place, vec!['9'; 21]),
            4 => (place, vec![character]),
            _ => (place.start..place.start, vec![character]),
        };
        text.splice(place, piece);
    }
    text.into_iter().collect()
}
