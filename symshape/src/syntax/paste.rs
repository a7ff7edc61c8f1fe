//! Finds the expression in a whole line of PyTorch's errors or logs.

use std::ops::Range;

/// The parts of a line that are to be parsed.
pub(super) enum Line {
    Expression(Range<usize>),
    /// A symbol's creation, which stands for `low <= name <= high`.
    Range {
        name: Range<usize>,
        low: Range<usize>,
        high: Range<usize>,
    },
}

/// How many occurrences of a marker inside quoted names are looked past.
const MAX_MARKERS: usize = 16;

const LOG_ENDS: &[&str] =
    &[" [guard added]", " == True [statically", " == False [statically", " [statically known]", "\n"];

/// What comes before an expression, and what may come after it. The first that fits is used.
const FRAMES: &[(&str, &[&str])] = &[
    // The expression before this one has had hints substituted, and may be a bare `False`.
    ("(unhinted: ", &[]),
    ("data-dependent expression ", &[".  ", ". (", "\n"]),
    ("satisfy the generated guard ", &[". ", "\n"]),
    ("[guard suppressed] ", LOG_ENDS),
    ("runtime_assert ", LOG_ENDS),
    ("eval ", LOG_ENDS),
    ("LAMBDA_GUARD: ", &["\n"]),
    ("torch._check(", &[", lambda", ", message="]),
];

pub(super) fn find(text: &str) -> Line {
    let whole = Line::Expression(0..text.len());
    // A comment after a guard quotes the user's source, which could hold any of the markers.
    let line = text.find('#').filter(|at| text[..*at].ends_with("  ")).map_or(text, |at| &text[..at]);
    creation(line).or_else(|| FRAMES.iter().find_map(|(before, after)| framed(line, before, after))).unwrap_or(whole)
}

/// Where `marker` ends, if it occurs at the start of a word and not between backticks.
fn after(text: &str, marker: &str) -> Option<usize> {
    let starts_word =
        |at: &usize| !text[..*at].ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '\''));
    let is_outside_names = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
    let first =
        text.match_indices(marker).map(|(at, _)| at).filter(starts_word).take(MAX_MARKERS).find(is_outside_names);
    first.map(|at| at + marker.len())
}

fn framed(text: &str, before: &str, ends: &[&str]) -> Option<Line> {
    let start = after(text, before)?;
    let rest = &text[start..];
    let end = ends.iter().filter_map(|end| rest.find(end)).min();
    // A single word could be a symbol's name, so it needs its closing mark as well.
    if before.trim_end().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && !rest.contains(" [") {
        return None;
    }
    let length = end.or_else(|| unmatched_bracket(rest)).unwrap_or_else(|| rest.trim_end().trim_end_matches('.').len());
    Some(Line::Expression(start..start + length))
}

fn unmatched_bracket(text: &str) -> Option<usize> {
    let mut depth = 0isize;
    text.bytes().position(|byte| {
        depth += isize::from(byte == b'(') - isize::from(byte == b')');
        depth < 0
    })
}

/// `create_symbol s0 = 1024 for SOURCE [2, int_oo]` and `create_unbacked_symint u0 [-int_oo, int_oo]`.
fn creation(text: &str) -> Option<Line> {
    let start = after(text, "create_symbol ").or_else(|| after(text, "create_unbacked_symint "))?;
    let name = start..start + text[start..].find(' ')?;
    let open = name.end + text[name.end..].find(" [")? + 2;
    let comma = open + text[open..].find(',')?;
    let close = comma + text[comma..].find(']')?;
    Some(Line::Range { name, low: open..comma, high: comma + 1..close })
}
