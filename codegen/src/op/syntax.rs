//! Splits the text of a Python call into its name and arguments, remembering where each part stood.

use std::ops::Range;

use crate::Error;

/// A trimmed stretch of an operation's text.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    whole: &'a str,
    start: usize,
    end: usize,
}

pub(super) struct Invocation<'a> {
    pub name: Text<'a>,
    arguments: Vec<Text<'a>>,
}

impl<'a> Text<'a> {
    pub fn new(whole: &'a str) -> Self {
        Self { whole, start: 0, end: whole.len() }.part(0..whole.len())
    }

    pub fn as_str(self) -> &'a str {
        &self.whole[self.start..self.end]
    }

    /// The trimmed text at `range`, or all of it if the range is not one of its own.
    pub fn part(self, range: Range<usize>) -> Self {
        let Some(text) = self.as_str().get(range.clone()) else { return self };
        let start = self.start + range.end - text.trim_start().len();
        Self { whole: self.whole, start, end: start + text.trim().len() }
    }

    pub fn error(self, message: impl Into<String>, help: impl Into<String>) -> Error {
        let (text, at) = (self.whole.to_owned(), (self.start..self.end).into());
        Error::Syntax { message: message.into(), text, at, help: help.into() }
    }

    /// The items between `open` and its partner, if the text is so enclosed. A last comma is allowed.
    pub fn items(self, open: char) -> Result<Option<Vec<Self>>, Error> {
        let text = self.as_str();
        if !text.starts_with(open) {
            return Ok(None);
        }
        let (mut expected, mut items, mut start) = (Vec::new(), Vec::new(), 1);
        for (at, character) in text.char_indices() {
            match character {
                '(' => expected.push(')'),
                '[' => expected.push(']'),
                ',' if expected.len() == 1 => {
                    items.push(self.part(start..at));
                    start = at + 1;
                }
                ')' | ']' if expected.pop() != Some(character) => {
                    return Err(self.part(at..at + 1).error("this bracket closes nothing", "match the brackets"));
                }
                ')' | ']' if expected.is_empty() => {
                    if at + 1 < text.len() {
                        return Err(self.part(at + 1..text.len()).error("text follows the call", "remove it"));
                    }
                    items.extend(Some(self.part(start..at)).filter(|last| !last.as_str().is_empty()));
                    return Ok(Some(items));
                }
                _ => {}
            }
        }
        Err(self.part(0..1).error("this bracket is never closed", "close it"))
    }

    /// Reads `name(arguments)`; a leading `torch.` is dropped.
    pub fn invocation(self) -> Result<Invocation<'a>, Error> {
        let text = self.as_str();
        let open = text.find('(').unwrap_or(text.len());
        let name = self.part(if text.starts_with("torch.") { "torch.".len() } else { 0 }..open);
        match self.part(open..text.len()).items('(')? {
            Some(arguments) => Ok(Invocation { name, arguments }),
            None => Err(self.error(format!("`{text}` is not a call"), "write one on `x`, such as `sum(x, dim=-1)`")),
        }
    }

    /// Splits `name=value`.
    fn keyword(self) -> Option<(Self, Self)> {
        let (name, value) = self.as_str().split_once('=')?;
        let is_name = !name.is_empty() && name.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let whole = self.as_str().len();
        (is_name && !value.starts_with('=')).then(|| (self.part(0..name.len()), self.part(name.len() + 1..whole)))
    }
}

/// A call's arguments by name.
pub(super) struct Arguments<'a>(Vec<(&'static str, Text<'a>)>);

impl<'a> Arguments<'a> {
    /// The argument, unless it is absent or `None`.
    pub fn get(&self, name: &str) -> Option<Text<'a>> {
        self.0.iter().find(|(given, value)| *given == name && value.as_str() != "None").map(|(_, value)| *value)
    }
}

/// Other libraries' names for an argument, beside ours.
const ALIASES: [(&str, &str); 6] =
    [("diagonal", "k"), ("offset", "k"), ("ord", "p"), ("axis", "dim"), ("keepdims", "keepdim"), ("input", "x")];

impl<'a> Invocation<'a> {
    /// Matches the arguments to `positional` names, which may also be given by name, and `named` ones.
    pub fn bind(&self, positional: &[&'static str], named: &[&'static str]) -> Result<Arguments<'a>, Error> {
        let call = self.name.as_str();
        let known = || positional.iter().chain(named).copied();
        let help = || format!("`{call}` takes {}", known().collect::<Vec<_>>().join(", "));
        let (mut bound, mut in_order) = (Vec::new(), positional.iter().copied());
        for &argument in &self.arguments {
            let (name, value) = if let Some((keyword, value)) = argument.keyword() {
                in_order = [].iter().copied();
                let given = keyword.as_str();
                let ours = ALIASES.iter().find(|(alias, _)| *alias == given).map_or(given, |(_, ours)| ours);
                let found = known().find(|name| *name == ours);
                (found.ok_or_else(|| keyword.error(format!("`{call}` has no argument `{given}`"), help()))?, value)
            } else {
                let message = || format!("`{call}` takes no further argument without a name");
                (in_order.next().ok_or_else(|| argument.error(message(), help()))?, argument)
            };
            if value.as_str().is_empty() {
                return Err(argument.error(format!("`{name}` has no value"), "give one, or remove the argument"));
            }
            if bound.iter().any(|(earlier, _)| *earlier == name) {
                return Err(argument.error(format!("`{name}` is given twice"), "remove one"));
            }
            bound.push((name, value));
        }
        Ok(Arguments(bound))
    }
}
