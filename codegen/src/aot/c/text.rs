//! Carries a spec's text into C as data, never as code.

/// A string literal. Nothing in `text` can end it, form a trigraph or continue an escape.
pub(super) fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", shortened(text).bytes().map(escape).collect::<String>())
}

/// One line that is safe inside a block comment: it cannot open or close one, or splice lines.
pub(super) fn comment(text: &str) -> String {
    let harmless = |c: char| if c.is_ascii_graphic() && !matches!(c, '\\' | '?') { c } else { ' ' };
    shortened(text).chars().map(harmless).collect::<String>().replace("*/", "* /").replace("/*", "/ *") + " "
}

/// C99 promises strings of only so many bytes.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(4000)]
}

/// A constant of type `int64_t`, or one that converts to it.
pub(super) fn integer(value: i64) -> String {
    match value {
        i64::MIN => "INT64_MIN".into(),
        _ if i32::try_from(value).is_ok() => value.to_string(),
        _ => format!("INT64_C({value})"),
    }
}

/// Fills a template's `@HOLES@` in one pass, so that what is put in is never taken for a hole.
pub(super) fn fill<'a>(template: &'a str, holes: &[(&str, &'a str)]) -> String {
    let filling = |name: &'a str| holes.iter().find(|(hole, _)| *hole == name).map_or(name, |(_, text)| *text);
    template.split('@').enumerate().map(|(index, part)| if index % 2 == 1 { filling(part) } else { part }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(literal("\"); exit(1); ??/\n\u{e9}7"), r#""\"); exit(1); \?\?/\012\303\2517""#);
        assert_eq!(comment("a */*/ b ??/\n#include <x>\\"), "a * / * / b   / #include <x>  ");
        assert_eq!(fill("@A@ and @B@", &[("A", "@B@"), ("B", "b")]), "@B@ and b");
    }
}
