//! Defines `logsumexp` outside the library, and takes it over the rows of a causal score matrix in one pass.
//!
//!     cargo run -p symshape-examples --example custom_reduction

use symshape_codegen::{DType, Formula, Op, Promotion, Reduction};
use symshape_runtime::{Device, Geometry, HostTensor};

/// `ln(e^a + e^b)`, written so that neither power overflows.
fn log_add_exp(a: Formula, b: Formula) -> Formula {
    let (greater, lesser) = (a.clone().max(b.clone()), a.min(b));
    let sum = greater.clone() + ((lesser.clone() - greater.clone()).exp() + 1.0).ln();
    // Two equal infinities have no difference, and their sum is the same infinity.
    lesser.if_equal(greater.clone(), greater + std::f64::consts::LN_2, sum)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let logsumexp = Reduction::new("logsumexp", f64::NEG_INFINITY, log_add_exp).promotion(Promotion::Mean);
    let op = Op::parse_with("logsumexp(tril(x, fill=-inf), dim=-1)", &[logsumexp])?;

    // Equal scores, far too large to exponentiate: row `i` has `i + 1` of them.
    let (n, score) = (6, 1000.0_f32);
    let x = HostTensor::new(
        DType::Float32,
        Geometry::new(&[n, n], &[n, 1])?,
        score.to_le_bytes().repeat((n * n) as usize),
    )?;
    let device = Device::open(0).unwrap_or_else(|_| Device::cpu());
    let result = device.function(op, DType::Float32)?.on(x.geometry()).run_host(x.clone())?;

    for (row, element) in result.elements().enumerate() {
        let expected = f64::from(score) + (row as f64 + 1.0).ln();
        println!("row {row}: {element}");
        assert!((element.parts().0 - expected).abs() < 1e-3, "expected {expected}");
    }
    Ok(())
}
