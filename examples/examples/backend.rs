//! A backend in miniature: it traces a graph with a data-dependent size, compiles it once, and runs it on any input.
//!
//! ```text
//! n      = item(sum(keep))               # known only once the data is there
//! rows   = x[keep]                       # float32[n, 256]
//! blocks = view(rows, [n * 4, 8, 8])
//! result = sum(tril(blocks, -1), dim=[1, 2])
//! ```
//!
//! `cargo run --example backend`. It uses a GPU if there is one, and the interpreter if not.

use symshape::{Layout, ShapeEnv, SymInt};
use symshape_runtime::prim::{Registry, Tensor, Value};
use symshape_runtime::{DType, Declaration, Device, Element, Function, Geometry, HostTensor};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WIDTH: usize = 256;
const MAX_ROWS: i64 = 4096;

/// The compiled graph.
struct Graph {
    count: Function,
    reduce: Function,
    /// Its kernels take each call's layout; this gives the one of `blocks` for a value of `n`.
    blocks: Declaration,
    n: String,
}

fn compile(device: &Device) -> Result<Graph> {
    let (registry, mut env) = (Registry::builtin(), ShapeEnv::new());
    let call = |env: &mut ShapeEnv, name: &str, mut stack: Vec<Value>| -> Result<Value> {
        registry.call(name, env, &mut stack)?;
        Ok(stack.pop().ok_or("the operator gave nothing")?)
    };

    // Shape propagation: tensors have layouts and no data. The example input has 100 rows, but nothing guards on that.
    let total = env.backed("total", 0..=MAX_ROWS, 100)?;
    let count = Declaration::new(&env, "sum(x)".parse()?, DType::Bool, &Layout::contiguous([&total]))?;
    let counted = Layout::contiguous(count.op().output_sizes(std::slice::from_ref(&total), &[])?);
    let n = call(&mut env, "aten::_local_scalar_dense", vec![Tensor::symbolic(DType::Int64, counted).into()])?;

    // What the engine cannot know, the backend tells it. Each `check` is an assert, and then a fact.
    let kept = n.to_int()?;
    env.check(&kept.ge(0))?;
    env.check(&kept.le(&total))?;
    let rows = Tensor::symbolic(DType::Float32, Layout::contiguous([kept.clone(), WIDTH.into()]));
    let length = call(&mut env, "executorch_prim::mul.Scalar", vec![n, 4.into()])?.to_int()?;
    let shape = vec![length, SymInt::from(8), SymInt::from(8)];
    let view = call(&mut env, "executorch_prim::et_view.default", vec![rows.into(), shape.into()])?;

    // Planning. Since `n <= total <= 4096`, no kernel with 64-bit indices is made.
    let op = "sum(tril(x, -1), dim=[1, 2])".parse()?;
    let blocks = Declaration::new(&env, op, DType::Float32, view.to_tensor()?.layout())?.alignment(16)?;
    println!("blocks: float32[{}], with {} guards", blocks.domain().sizes.join(", "), env.guards().len());
    Ok(Graph { count: device.compile(&count)?, reduce: device.compile(&blocks)?, blocks, n: kept.to_string() })
}

impl Graph {
    fn run(&self, x: &[f32], keep: &[bool]) -> Result<Vec<f64>> {
        let total = [keep.len() as i64];
        let flags = Geometry::contiguous(&total)?;
        let count = self.count.on(&flags).arguments(&total).run_host(HostTensor::from_slice(flags, keep)?)?;
        let Some(Element::Int(n)) = count.elements().next() else { return Err("the count is no integer".into()) };

        // Gathering is the backend's own operator.
        let kept = x.chunks(WIDTH).zip(keep).filter(|(_, keep)| **keep);
        let rows: Vec<f32> = kept.flat_map(|(row, _)| row).copied().collect();

        let point = self.blocks.at(&[(self.n.clone(), n)].into())?;
        let blocks = Geometry::new(&point.sizes, &point.strides)?;
        let result =
            self.reduce.on(&blocks).arguments(&point.arguments).run_host(HostTensor::from_slice(blocks, &rows)?)?;
        Ok(result.elements().map(|element| element.parts().0).collect())
    }
}

/// The same graph, as plain loops.
fn by_hand(x: &[f32], keep: &[bool]) -> Vec<f64> {
    let below_diagonal = |block: &[f32]| (0..64).filter(|at| at % 8 < at / 8).map(|at| f64::from(block[at])).sum();
    x.chunks(64).enumerate().filter(|(index, _)| keep[index / 4]).map(|(_, block)| below_diagonal(block)).collect()
}

fn main() -> Result<()> {
    let has_gpu = symshape_runtime::driver().is_ok_and(|driver| driver.gpus > 0);
    let device = if has_gpu { Device::open(0)? } else { Device::cpu() };
    let graph = compile(&device)?;
    let kernels = device.kernel_count();
    println!("compiled {kernels} kernels for {device:?}");

    for (total, one_in) in [(100, 3), (7, 1), (0, 1), (50, 1000), (1, 1), (1000, 9)] {
        let x: Vec<f32> = (0..total * WIDTH).map(|at| (at % 13) as f32 - 6.0).collect();
        let keep: Vec<bool> = (1..=total).map(|row| row % one_in == 0).collect();
        let result = graph.run(&x, &keep)?;
        assert_eq!(result, by_hand(&x, &keep));
        println!("{total:4} rows, {:3} kept: right", result.len() / 4);
    }
    assert_eq!(device.kernel_count(), kernels, "running compiles nothing");
    Ok(())
}
