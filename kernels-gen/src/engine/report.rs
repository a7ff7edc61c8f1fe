//! What `kernels-gen prove` prints.

use miette::Result;
use symshape::{ShapeEnv, Verdict};

/// The verdict on a claim, on a line of its own, and then its witnesses and the divisors that it relied on.
pub fn prove(claim: &str, assume: &[String]) -> Result<String> {
    let mut env = ShapeEnv::new();
    for fact in assume {
        let fact = env.parse_bool(fact)?;
        env.assume(&fact)?;
    }
    let claim = env.parse_bool(claim)?;
    let verdict = env.prove(&claim)?;
    let mut lines = vec![verdict.name().to_owned()];
    match &verdict {
        Verdict::Depends { holds_at, fails_at } => {
            lines.extend([format!("  holds at {holds_at}"), format!("  fails at {fails_at}")]);
        }
        Verdict::Unknown(reason) => lines.push(format!("  {reason}")),
        Verdict::True | Verdict::False if env.statically_known_true(&claim.definedness()) => {}
        Verdict::True | Verdict::False => lines.push(format!("  given that {}", claim.definedness())),
    }
    Ok(lines.join("\n"))
}
