//! Removes the variables that nothing reads, so that a lowering may compute more than it turns out to need.

use super::{Function, Statement, Value};

pub(super) fn prune(function: &mut Function) {
    let mut is_read = vec![false; function.locals.len()];
    // A loop can read a variable above where it is set, so the walk is repeated until it finds no more.
    while mark(&function.body, &mut is_read) {}
    sweep(&mut function.body, &is_read);
}

/// Whether a statement has an effect, given the variables that are read.
fn is_live(statement: &Statement, is_read: &[bool]) -> bool {
    let any_live = |body: &[Statement]| body.iter().any(|statement| is_live(statement, is_read));
    match statement {
        Statement::Declare(local, _) => is_read[*local],
        Statement::Set(place, _) => is_read[place.local],
        Statement::If(_, then, otherwise) => any_live(then) || any_live(otherwise),
        Statement::For(_, _, body) => any_live(body),
        Statement::Store(..) | Statement::Touch(..) | Statement::SendLoads => true,
        Statement::Barrier | Statement::Arrive { .. } => true,
        Statement::Comment(_) | Statement::Let(..) | Statement::Clamp(..) | Statement::Lemma(_) => false,
    }
}

/// Marks what the live statements read, and says whether any of it is new.
fn mark(body: &[Statement], is_read: &mut [bool]) -> bool {
    let mut found = false;
    for statement in body.iter().rev() {
        found |= match statement {
            Statement::Clamp(_, value, _) => mark_value(value, is_read),
            _ if !is_live(statement, is_read) => false,
            Statement::Declare(_, Some(value)) | Statement::Set(_, value) | Statement::Store(_, value) => {
                mark_value(value, is_read)
            }
            Statement::If(test, then, otherwise) => {
                mark(then, is_read) | mark(otherwise, is_read) | mark_value(test, is_read)
            }
            Statement::For(_, _, body) => mark(body, is_read),
            _ => false,
        };
    }
    found
}

fn mark_value(value: &Value, is_read: &mut [bool]) -> bool {
    let own = value.local().is_some_and(|local| !std::mem::replace(&mut is_read[local], true));
    value.operands().into_iter().fold(own, |found, operand| found | mark_value(operand, is_read))
}

fn sweep(body: &mut Vec<Statement>, is_read: &[bool]) {
    body.retain(|statement| {
        let names_or_notes = matches!(
            statement,
            Statement::Comment(_) | Statement::Let(..) | Statement::Clamp(..) | Statement::Lemma(_)
        );
        names_or_notes || is_live(statement, is_read)
    });
    for statement in body {
        match statement {
            Statement::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|side| sweep(side, is_read)),
            Statement::For(_, _, body) => sweep(body, is_read),
            _ => {}
        }
    }
}
