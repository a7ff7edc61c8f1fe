//! A case's kernel as a bundle would have it, knowing none of the sizes.

use miette::Result;
use symshape_codegen::aot::Spec;
use symshape_runtime::{Bundle, Compiler, Device, Function};

use super::Case;

/// None unless the case is row-major from the start of its storage.
pub fn function(case: &Case, device: &Device, compiler: &Compiler) -> Result<Option<Function>> {
    let Some(card) = device.card().filter(|_| case.geometry.is_contiguous() && case.geometry.offset() == 0) else {
        return Ok(None);
    };
    let sizes: Vec<_> = (0..case.geometry.rank()).map(|dim| format!("size{dim}")).collect();
    let symbols: String = sizes.iter().map(|size| format!("{size} = {{ min = 1 }}\n")).collect();
    let (expr, dtype) = (serde_json::Value::from(case.expr.as_str()), case.dtype);
    let kernel = format!("name = 'case'\nexpr = {expr}\ndtype = '{dtype}'\nsizes = {sizes:?}\nalignment = 16");
    let spec = Spec::parse("bench.toml", &format!("[symbols]\n{symbols}[[kernel]]\n{kernel}"))?;
    let bundle = Bundle::builder(&spec).architectures(&[card.architecture]).compiler(compiler.clone()).build()?;
    // SAFETY: the bundle was built just now.
    let kernels = unsafe { bundle.load(device) }?;
    Ok(Some(kernels.function("case")?.clone()))
}
