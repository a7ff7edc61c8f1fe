//! A seeded mutator of text, for fuzzing parsers.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// Put in place of a word or a number.
const WORDS: &str = "0 1 -1 2 3 16 17 255 65536 2147483648 4294967295 9223372036854775807 -9223372036854775808 \
    18446744073709551616 1e400 0.5 null true any x k seq 0//0 2**62 k*k (1-k) [] {} \"\" \u{e9}\u{1f600}";
const PUNCTUATION: &[u8] = b"\"'\\[]{}(),:=#.-+*/%<>\n \0\xff";

/// `count` variations of `sample`, or that many times `FUZZ_ROUNDS` if it is set. Each has up to three edits.
pub fn mutants(sample: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let rounds = std::env::var("FUZZ_ROUNDS").ok().and_then(|rounds| rounds.parse().ok()).unwrap_or(1);
    let mut rng = SmallRng::seed_from_u64(sample.len() as u64);
    (0..count * rounds).map(move |_| {
        let mut text = sample.to_vec();
        for _ in 0..*[1, 1, 1, 2, 3].choose(&mut rng).expect("a count") {
            edit(&mut text, &mut rng);
        }
        text
    })
}

fn edit(text: &mut Vec<u8>, rng: &mut SmallRng) {
    let [word, other] = [(); 2].map(|()| {
        let at = rng.random_range(0..=text.len());
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        at - text[..at].iter().rev().take_while(in_word).count()..at + text[at..].iter().take_while(in_word).count()
    });
    let words: Vec<_> = WORDS.split(' ').collect();
    let (range, replacement) = match rng.random_range(0..8) {
        0 => (word.start..text.len().min(word.end + rng.random_range(1..20)), Vec::new()),
        1 => (word.end..word.end, vec![*PUNCTUATION.choose(rng).expect("a mark")]),
        2 => (word.start..word.start, text[other.start..text.len().min(other.end + 30)].to_vec()),
        3 | 4 => (word, text[other].to_vec()),
        _ => (word, words.choose(rng).expect("a word").as_bytes().to_vec()),
    };
    text.splice(range, replacement);
}
