//! Choices that change no result, but each of which a benchmark has shown to matter.

use symshape_codegen::DType::{self, *};
use symshape_codegen::aot::Spec;
use symshape_codegen::{Policy, Variant};

/// The variants of a spec with these `symbols`, whose one kernel takes an aligned `x` of those `sizes`.
fn variants(symbols: &str, text: &str, dtype: DType, sizes: &str) -> Vec<Variant> {
    let spec = format!(
        "symbols = {{ {symbols} }}\n[[kernel]]\nname = 'k'\nexpr = {text:?}\nalignment = 16\n\
        inputs = [{{ name = 'x', dtype = '{dtype}', sizes = {sizes} }}]"
    );
    let spec = Spec::parse("choices.toml", &spec).unwrap();
    let (_, declaration) = spec.kernels().next().unwrap();
    declaration.cover(&Policy::for_architecture(90)).unwrap().1
}

fn plan(text: &str, dtype: DType, sizes: &[i64]) -> Variant {
    variants("", text, dtype, &format!("{sizes:?}")).swap_remove(0)
}

/// The kernel's CUDA, without its helpers.
fn body(text: &str, dtype: DType, sizes: &[i64]) -> String {
    plan(text, dtype, sizes).kernel.unwrap().source().unwrap().split_once("__global__").unwrap().1.to_owned()
}

fn chose(variant: &Variant, choice: &str) -> bool {
    variant.report.choices.iter().any(|made| made.choice.starts_with(choice))
}

#[test]
fn a_quotient_is_exact_wherever_its_last_place_could_show() {
    let is_quick = |text: &str| body(text, Float32, &[1024, 1024]).contains("quick_divide");
    for text in ["round(x / 3)", "(x / 3).bfloat16()", "exp(x / 3 + 1)", "softmax(tanh(x / 50) * 50, -1)"] {
        assert!(is_quick(text), "{text}");
    }
    for text in ["x / 3", "ceil(x / 3)", "x / 3 > 0", "(x / 3).bool()", "log(x / 3).half()", "y = x / 3\nexp(y), y"] {
        assert!(!is_quick(text), "{text}");
    }
}

#[test]
fn a_held_row_computes_a_costly_value_once_after_all_its_loads() {
    let body = body("softmax(tanh(x), -1)", BFloat16, &[4096, 2048]);
    assert_eq!(body.matches("tanhf").count(), 1);
    assert!(body.rfind("stream_vector").unwrap() < body.find("send_loads").unwrap());
}

#[test]
fn a_held_row_stores_what_it_can_before_its_threads_meet() {
    let body = body("h = x + 1\nreturn rms_norm(h, [8192]), h", BFloat16, &[32, 8192]);
    assert!(body.find("write_vector").unwrap() < body.find("__syncthreads").unwrap());
}

#[test]
fn short_columns_are_read_once() {
    let is_held = |rows: i64| chose(&plan("softmax(x, 1)", Float32, &[8, rows, 1536]), "columns held");
    assert_eq!([64, 256, 257].map(is_held), [true, true, false]);
}

#[test]
fn long_rows_of_a_large_input_are_shared_among_blocks() {
    let is_shared = |rows: i64| body("argmax(x, -1)", BFloat16, &[rows, 151_936]).contains("partials");
    assert_eq!([1024, 16_384].map(is_shared), [true, false]);
}

#[test]
fn a_large_input_is_streamed_only_beside_stores_of_whole_vectors() {
    let streams = |(text, sizes): (&str, [i64; 2])| body(text, Float16, &sizes).contains("stream_vector");
    let quantise = "(x / x.amax(-1, keepdim=True)).to(float8_e4m3fn)";
    let calls = [
        ("softmax(x, -1)", [65_536, 256]),
        ("softmax(x, -1)", [65_536, 197]),
        (quantise, [65_536, 256]),
        (quantise, [16, 256]),
    ];
    assert_eq!(calls.map(streams), [true, false, false, true]);
}

#[test]
fn few_rows_of_odd_width_are_not_pooled() {
    let strategy = |rows: i64| plan("mean(x, 0)", BFloat16, &[rows, 1_000_001]).report.strategy;
    assert_eq!([16, 40, 41].map(strategy), ["columns", "columns", "pooled"]);
}

#[test]
fn long_ragged_runs_are_pooled_only_in_many_rows() {
    let strategy = |rows: i64| plan("amax(x, [0, 2])", BFloat16, &[rows, 10_000, 197]).report.strategy;
    assert_eq!([4, 64].map(strategy), ["rows", "pooled"]);
}

#[test]
fn small_blocks_of_few_rows_are_read_as_columns() {
    let strategy = |(dtype, rows, width)| plan("amax(x, 1)", dtype, &[50_000, rows, width]).report.strategy;
    let blocks = [(Float16, 2, 106), (Float16, 8, 22), (Int8, 12, 184), (Int8, 12, 15)];
    assert_eq!(blocks.map(strategy), ["columns", "staged", "columns", "staged"]);
}

#[test]
fn a_triangle_in_place_that_hides_nothing_takes_one_block() {
    let variant = plan("x.tril_(1)", Float16, &[100_000, 8, 2]);
    assert!(variant.report.formulas.iter().any(|(name, value)| name == "blocks" && value == "1"));
}

#[test]
fn short_lines_are_joined_to_fill_a_tile() {
    let strategy = |sizes: [i64; 3]| plan("x.permute(2, 1, 0).triu()", Float16, &sizes).report.strategy;
    assert_eq!([[12, 40, 4096], [12, 4, 4096]].map(strategy), ["tiled", "strided"]);
}

#[test]
fn a_row_in_one_pass_has_its_loads_in_flight_together() {
    assert!(body("sum(x, 1)", Float64, &[229, 6816]).contains("stream_vector_if"));
}

#[test]
fn results_are_turned_unless_their_runs_are_long_or_their_lines_tiny() {
    let is_turned = |sizes: [i64; 3]| plan("sum(x.transpose(0, 1), 2)", Float32, &sizes).report.strategy == "turned";
    assert_eq!([[2048, 2048, 4], [2048, 2048, 16], [1 << 20, 3, 4]].map(is_turned), [true, false, false]);
}

#[test]
fn staged_runs_of_odd_length_are_read_at_constant_offsets() {
    let is_twisted =
        |dtype, length: i64| chose(&plan("sum(x, 1)", dtype, &[100_000, length]), "reads of shared memory spread");
    assert_eq!([Float16, Float32, Float64].map(|dtype| is_twisted(dtype, 15)), [false; 3]);
}

#[test]
fn a_kernel_that_knows_no_size_has_a_variant_for_a_decoding_step() {
    let variants = variants("m.min = 1, n.min = 1", "rms_norm(x, [n])", BFloat16, "['m', 'n']");
    let is_light = |variant: &Variant| chose(variant, "a row held by up to 512 threads, 2 loads");
    assert!(variants.iter().any(|variant| chose(variant, "a whole block for each of few rows") && is_light(variant)));
}
