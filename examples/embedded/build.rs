//! Compiles the spec for two architectures. This needs NVRTC, but no GPU.

fn main() {
    if let Err(error) = symshape_runtime::Bundle::build_script("../specs/quantization.toml", &[80, 90]) {
        println!("cargo::error={}", error.to_string().replace('\n', " "));
    }
}
