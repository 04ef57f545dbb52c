//! A BM25 index of tool definitions.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Bound;

use serde_json::Value;
use tooldef_schema::walk;

use super::names::Names;
use super::terms::{is_stop_word, term, words};
use crate::ToolDefinition;

/// BM25's `k1` and `b`, at their usual values: how soon the repeats of a term stop counting, and
/// how much a long text is marked down.
const SATURATION: f32 = 1.2;
const LENGTH_NORMALISATION: f32 = 0.75;

/// A word in a name or a tag counts as this many elsewhere.
const NAME_WEIGHT: f32 = 2.0;

/// What a tool gains when the query names it. No sum of terms comes near.
const NAMED_SCORE: f32 = 100_000.0;

/// A term that no tool has may stand for terms that begin as it does, with this much weight.
const NEAR_WEIGHT: f32 = 0.5;
const MIN_NEAR_CHARS: usize = 4;
const MAX_NEAR_ENDING_CHARS: usize = 3;
const MAX_NEAR_TERMS: usize = 8;

/// Only the beginning of a longer query is read.
const MAX_QUERY_BYTES: usize = 8 << 10;

/// Finds tools by the words of a request. It needs no model and no network.
///
/// ```
/// use tooldef::{Dispatcher, Session, search::Index, tool, tools};
///
/// /// Pay an order's price back to the customer.
/// #[tool]
/// fn refund_order(order: &str) {}
///
/// /// Tell where a parcel is.
/// #[tool(read_only)]
/// fn track_parcel(code: &str) {}
///
/// let dispatcher = Dispatcher::builder(tools![refund_order, track_parcel]).build()?;
/// let index = Index::new(&dispatcher.definitions(&Session::new(())));
/// assert_eq!(index.search("refunding a customer", 5)[0].name(), "refund_order");
/// # Ok::<_, tooldef::BuildError>(())
/// ```
#[derive(Clone)]
pub struct Index {
    tools: Vec<ToolDefinition>,
    names: Names,
    postings: BTreeMap<String, Postings>,
}

/// What one term adds to the scores of the tools that have it.
#[derive(Clone)]
enum Postings {
    /// Each such tool's position, and its gain.
    Sparse(Vec<(usize, f32)>),
    /// A gain for every tool. Common terms are most of a search's work, and the processor can add
    /// several neighbours at once.
    Dense(Vec<f32>),
}

impl Postings {
    fn new(list: Vec<(usize, f32)>, tools: usize) -> Self {
        if list.len() < tools / 8 {
            return Self::Sparse(list);
        }
        let mut gains = vec![0.0; tools];
        Self::Sparse(list).add_to(&mut gains, 1.0);
        Self::Dense(gains)
    }

    fn add_to(&self, scores: &mut [f32], weight: f32) {
        match self {
            Self::Sparse(list) => {
                for &(position, gain) in list {
                    scores[position] += weight * gain;
                }
            }
            Self::Dense(gains) => {
                for (score, gain) in scores.iter_mut().zip(gains) {
                    *score += weight * gain;
                }
            }
        }
    }
}

impl Index {
    /// Indexes each tool's name, title, description, tags and examples, and the names,
    /// descriptions and listed values of its parameters at any depth. Words in the name and the
    /// tags count twice.
    ///
    /// | Text | How it is matched |
    /// |---|---|
    /// | identifiers | split into words, as `getUserURL` and `get_user_url` are |
    /// | English, Russian, Greek, Arabic | by stem, so `deliveries` finds `delivery` |
    /// | other languages with spaces | by word, without case or accents. A word that no tool has finds those that begin alike |
    /// | Chinese, Japanese, Korean, Thai and the like | by characters and pairs of characters |
    #[must_use]
    pub fn new(tools: &[ToolDefinition]) -> Self {
        let mut postings = BTreeMap::<String, Vec<(usize, f32)>>::new();
        let mut lengths = Vec::new();
        let mut stems = HashMap::new();
        for (position, tool) in tools.iter().enumerate() {
            let counts = word_counts(tool);
            lengths.push(counts.values().sum::<f32>());
            for (word, count) in counts {
                let stem = stems.entry(word).or_insert_with_key(|word| term(word));
                let list = postings.entry(stem.clone()).or_default();
                match list.last_mut() {
                    Some((last, sum)) if *last == position => *sum += count,
                    _ => list.push((position, count)),
                }
            }
        }
        let total = tools.len() as f32;
        let mean_length = lengths.iter().sum::<f32>() / total;
        for list in postings.values_mut() {
            let with_term = list.len() as f32;
            let rarity = ((total - with_term + 0.5) / (with_term + 0.5)).ln_1p();
            for (position, count) in list {
                let relative_length = lengths[*position] / mean_length;
                let norm = 1.0 + LENGTH_NORMALISATION * (relative_length - 1.0);
                *count = rarity * *count * (SATURATION + 1.0) / (*count + SATURATION * norm);
            }
        }
        let postings = postings
            .into_iter()
            .map(|(term, list)| (term, Postings::new(list, tools.len())))
            .collect();
        Self {
            names: Names::new(tools),
            tools: tools.to_vec(),
            postings,
        }
    }

    /// Up to `limit` tools that share a word with `query`, best first.
    ///
    /// The tools that the query names, with or without their prefix, come first. Equal matches keep
    /// the order in which the tools were given. Only the first 8 KiB of a query are read.
    #[must_use]
    pub fn search(&self, query: &str, limit: usize) -> Vec<&ToolDefinition> {
        self.search_where(query, limit, |_| true)
    }

    /// As [`search`](Self::search), among the tools that `allowed` accepts.
    pub(super) fn search_where(
        &self,
        query: &str,
        limit: usize,
        allowed: impl Fn(&ToolDefinition) -> bool,
    ) -> Vec<&ToolDefinition> {
        if limit == 0 {
            return Vec::new();
        }
        // Whenever there are twice as many candidates as needed, the worse half goes, and the
        // score to beat rises. Most tools then cost one comparison.
        let mut best = Vec::new();
        let mut to_beat = 0.0;
        for (position, score) in self.scores(query).into_iter().enumerate() {
            if score > to_beat && allowed(&self.tools[position]) {
                best.push((position, score));
                if best.len() >= limit.saturating_mul(2) {
                    best.select_nth_unstable_by(limit - 1, best_first);
                    best.truncate(limit);
                    to_beat = best[limit - 1].1;
                }
            }
        }
        best.sort_unstable_by(best_first);
        best.truncate(limit);
        best.iter()
            .map(|&(position, _)| &self.tools[position])
            .collect()
    }

    fn scores(&self, query: &str) -> Vec<f32> {
        let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
        let mut words = words(query);
        if !words.iter().all(|word| is_stop_word(word)) {
            words.retain(|word| !is_stop_word(word));
        }
        let mut terms: Vec<_> = words.iter().map(|word| term(word)).collect();
        terms.sort_unstable();
        terms.dedup();

        let mut scores = vec![0.0; self.tools.len()];
        for term in &terms {
            if let Some(postings) = self.postings.get(term) {
                postings.add_to(&mut scores, 1.0);
                continue;
            }
            for postings in self.near(term) {
                postings.add_to(&mut scores, NEAR_WEIGHT);
            }
        }
        for (position, closeness) in self.names.in_query(query) {
            scores[position] += NAMED_SCORE * closeness;
        }
        scores
    }

    /// The postings of the terms that share the longest beginning with `term`. It stands in for
    /// the stemmers of other languages: `rechnungen` finds `rechnung`, and `repo` finds `repository`.
    fn near(&self, term: &str) -> Vec<&Postings> {
        if !term.starts_with(char::is_alphabetic) {
            return Vec::new();
        }
        let ends: Vec<_> = term
            .char_indices()
            .map(|(index, letter)| index + letter.len_utf8())
            .skip(MIN_NEAR_CHARS - 1)
            .collect();
        for &end in ends.iter().rev().take(MAX_NEAR_ENDING_CHARS + 1) {
            let prefix = &term[..end];
            let lists: Vec<_> = self
                .postings
                .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
                .take_while(|(other, _)| other.starts_with(prefix))
                .take(MAX_NEAR_TERMS)
                .map(|(_, postings)| postings)
                .collect();
            if !lists.is_empty() {
                return lists;
            }
        }
        Vec::new()
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("tools", &self.tools.len())
            .finish_non_exhaustive()
    }
}

/// Orders pairs of a position and a score. Of equal scores, the earlier position comes first.
fn best_first(one: &(usize, f32), other: &(usize, f32)) -> Ordering {
    other.1.total_cmp(&one.1).then(one.0.cmp(&other.0))
}

/// How often each word stands in a definition.
fn word_counts(tool: &ToolDefinition) -> HashMap<String, f32> {
    let mut counts = HashMap::new();
    // A name keeps its stop words, so that a tool called `who_am_i` can be found.
    let labels = tool.tags().iter().map(|tag| &**tag).chain([tool.name()]);
    for word in labels.flat_map(words) {
        *counts.entry(word).or_default() += NAME_WEIGHT;
    }
    count_words(tool.title().unwrap_or_default(), &mut counts);
    count_words(tool.description(), &mut counts);
    let mut values: Vec<&Value> = tool.examples().iter().collect();
    let mut schemas = vec![tool.input_schema()];
    while let Some(schema) = schemas.pop() {
        values.extend(["description", "enum", "const", "examples"].map(|keyword| &schema[keyword]));
        for child in walk::children(schema) {
            if child.keyword == "properties" {
                count_words(&child.name.unwrap_or_default(), &mut counts);
            }
            schemas.push(child.schema);
        }
    }
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => count_words(text, &mut counts),
            Value::Array(items) => values.extend(items),
            Value::Object(members) => values.extend(members.values()),
            _ => {}
        }
    }
    counts
}

fn count_words(text: &str, counts: &mut HashMap<String, f32>) {
    for word in words(text) {
        if !is_stop_word(&word) {
            *counts.entry(word).or_default() += 1.0;
        }
    }
}
