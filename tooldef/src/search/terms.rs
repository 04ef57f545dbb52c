//! Cuts text into the terms that are indexed and searched for.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is a hash or an encoding, and is not worth stemming.
const MAX_STEMMED_BYTES: usize = 64;

/// English words that say nothing about a task, in alphabetical order. Words such as `on`, `off`,
/// `up` and `all` are not among them, because they tell one tool from another.
const STOP_WORDS: &[&str] = &[
    "a", "about", "also", "am", "an", "and", "any", "are", "as", "at", "be", "been", "being",
    "but", "by", "can", "could", "d", "did", "do", "does", "for", "from", "had", "has", "have",
    "he", "her", "here", "him", "his", "how", "i", "if", "in", "into", "is", "it", "its", "just",
    "ll", "m", "may", "me", "might", "must", "my", "of", "or", "our", "please", "re", "s", "shall",
    "she", "should", "so", "some", "such", "t", "than", "that", "the", "their", "them", "then",
    "there", "these", "they", "this", "those", "to", "us", "ve", "very", "was", "we", "were",
    "what", "when", "where", "which", "while", "who", "whom", "why", "will", "with", "would",
    "you", "your",
];

pub(super) fn is_stop_word(word: &str) -> bool {
    debug_assert!(STOP_WORDS.is_sorted());
    STOP_WORDS.binary_search(&word).is_ok()
}

/// The words of `text`, in lower case.
///
/// An identifier gives its parts and itself, so that `GitHub` is found by `github` and `getUser` by
/// `user`. A script without spaces gives each character and each pair of neighbours.
pub(super) fn words(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.nfkc().collect();
    let mut words = Vec::new();
    for run in characters.chunk_by(|&a, &b| Class::of(a) == Class::of(b)) {
        match Class::of(run[0]) {
            Class::Separator => {}
            Class::Digit => words.push(run.iter().collect()),
            Class::Letter => push_identifier(run, &mut words),
            Class::Unspaced => {
                let grams = run.windows(1).chain(run.windows(2));
                words.extend(grams.map(String::from_iter));
            }
        }
    }
    words
}

fn push_identifier(letters: &[char], words: &mut Vec<String>) {
    let mut start = 0;
    for index in 1..letters.len() {
        let rest = &letters[index + 1..];
        // `HTTPServer` has two parts, and `URLs` has one.
        let ends_acronym = rest.first().is_some_and(|next| next.is_lowercase()) && rest != ['s'];
        if letters[index].is_uppercase() && (letters[index - 1].is_lowercase() || ends_acronym) {
            words.push(lower(&letters[start..index]));
            start = index;
        }
    }
    if start > 0 {
        words.push(lower(&letters[start..]));
    }
    words.push(lower(letters));
}

fn lower(letters: &[char]) -> String {
    String::from_iter(letters).to_lowercase()
}

/// The stem of a word, without accents. Words in Latin letters are taken for English.
pub(super) fn term(word: &str) -> String {
    if word.len() > MAX_STEMMED_BYTES {
        return word.to_owned();
    }
    match word.chars().next() {
        _ if word.is_ascii() => stem(Algorithm::English, word),
        Some('\u{400}'..='\u{4ff}') => without_accents(&stem(Algorithm::Russian, word)),
        Some('\u{370}'..='\u{3ff}') => without_accents(&stem(Algorithm::Greek, word)),
        Some('\u{600}'..='\u{6ff}') => stem(Algorithm::Arabic, word),
        _ => stem(Algorithm::English, &without_accents(word)),
    }
}

fn stem(algorithm: Algorithm, word: &str) -> String {
    Stemmer::create(algorithm).stem(word).into_owned()
}

fn without_accents(word: &str) -> String {
    let bare: String = word
        .nfd()
        .filter(|character| !matches!(character, '\u{300}'..='\u{36f}'))
        .nfc()
        .collect();
    bare.replace('ß', "ss")
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    /// A character of a script that puts no spaces between words, or joins particles to them.
    Unspaced,
    Separator,
}

impl Class {
    fn of(character: char) -> Self {
        match character {
            _ if character.is_numeric() => Self::Digit,
            _ if !character.is_alphabetic() && !is_combining_mark(character) => Self::Separator,
            '\u{e00}'..='\u{eff}' // Thai and Lao
            | '\u{f00}'..='\u{109f}' // Tibetan and Myanmar
            | '\u{1780}'..='\u{17ff}' // Khmer
            | '\u{3005}'..='\u{9fff}' // Kana and Han
            | '\u{ac00}'..='\u{d7af}' // Hangul
            | '\u{20000}'..='\u{3ffff}' => Self::Unspaced, // Rare Han
            _ => Self::Letter,
        }
    }
}
