//! Prints a bundle's C launcher. What every bundle shares is in the templates beside this file.

mod interface;
pub(super) mod names;
mod program;
mod status;
mod text;

use std::fmt::Write;

pub(super) use self::interface::header;
use self::program::Body;
use self::status::Statuses;
use self::text::{comment, fill, literal};
use super::explain::{signature, summary};
use super::{Contract, ImageKind, KernelEntry, Manifest, Package, Stage, VariantEntry};
use crate::host::HostProgram;
use crate::{Argument, DType, Error, MAX_ARGUMENTS, MAX_RANK, Otherwise, WORKSPACE_ALIGNMENT, Width};

const WORDS_IN_A_LINE: usize = 6;

/// `NAME.c`.
pub(super) fn launcher(package: &Package) -> Result<String, Error> {
    let manifest = package.manifest();
    let mut statuses = Statuses::new();
    let (mut functions, mut public) = (String::new(), String::new());
    for (index, kernel) in manifest.kernels.iter().enumerate() {
        functions += &Printer { manifest, kernel, index, statuses: &mut statuses }.function()?;
        public += &interface::definitions(&manifest.name, index, kernel);
    }
    let holes = [
        ("NAME", manifest.name.as_str()),
        ("CONSTANTS", &constants(manifest)),
        ("ARITHMETIC", include_str!("arithmetic.c")),
        ("FUNCTIONS", &functions),
        ("MESSAGES", &statuses.rows()),
        ("IMAGES", &images(package)),
        ("PUBLIC", &public),
    ];
    Ok(fill(include_str!("launcher.c"), &holes))
}

fn constants(manifest: &Manifest) -> String {
    let symbols = manifest.kernels.iter().map(|kernel| kernel.contract.symbols.len()).max().unwrap_or(0);
    let constants = [
        ("MAX_RANK", MAX_RANK),
        ("MAX_SYMBOLS", symbols),
        ("MAX_ARGUMENTS", MAX_ARGUMENTS),
        ("MODULES", manifest.modules.len()),
        ("PHASE_BYTES", HostProgram::PHASE_BYTES),
        ("WORKSPACE_ALIGNMENT", WORKSPACE_ALIGNMENT),
        ("WORKSPACE_MAX", manifest.workspace_max),
    ];
    let defined: String = constants.iter().map(|(name, value)| format!("#define KG_{name} {value}\n")).collect();
    format!("{defined}\nenum {{\n{}    KG_MISMATCH = 1\n}};\n", Statuses::enumerators())
}

fn images(package: &Package) -> String {
    let (mut arrays, mut images, mut entries) = (String::new(), String::new(), String::new());
    for (index, module) in package.manifest().modules.iter().enumerate() {
        entries += &format!("    {{{}, {}}},\n", literal(&module.entry), module.threads);
        for (number, image) in module.images.iter().enumerate() {
            let (name, is_ptx) = (format!("kg_image_{index}_{number}"), u8::from(image.kind == ImageKind::Ptx));
            images += &format!("    {{{index}, {}, {is_ptx}, {name}}},\n", image.architecture);
            arrays += &format!("\n/* {}*/\nstatic const uint64_t {name}[] = {{", comment(&image.file));
            let (words, tail) = package.file(&image.file).unwrap_or_default().as_chunks::<8>();
            let last = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            for (at, word) in words.iter().copied().map(u64::from_le_bytes).chain([last]).enumerate() {
                let separator = if at % WORDS_IN_A_LINE == 0 { "\n" } else { "" };
                write!(arrays, "{separator}{word:#x},").expect("a string takes any text");
            }
            arrays += "\n};\n";
        }
    }
    format!(
        "{arrays}\n/* Each module's best first. */\nstatic const kg_image kg_images[] = {{\n{images}    {{0, 0, 0, NULL}}\n}};\n\
         \nstatic const kg_entry kg_entries[] = {{\n{entries}    {{NULL, 0}}\n}};\n"
    )
}

/// Prints the private parts of one kernel.
struct Printer<'a> {
    manifest: &'a Manifest,
    kernel: &'a KernelEntry,
    index: usize,
    statuses: &'a mut Statuses,
}

impl Printer<'_> {
    fn function(&mut self) -> Result<String, Error> {
        let (index, KernelEntry { name, domain, contract, variants }) = (self.index, self.kernel);
        let mut text = format!("\n/* {name}: {}*/\n", comment(&signature(domain)));
        text += &self.stage("input", &contract.input, &contract.output_sizes)?;
        let mut check_output = "NULL".to_owned();
        if let Some(stage) = &contract.output {
            text += &self.stage("output", stage, &[])?;
            check_output = format!("kg_check_output_{index}");
        }
        let mut listed = String::new();
        for (number, variant) in (1..).zip(variants) {
            text += &self.variant(number, variant)?;
            listed += &format!("kg_variant_{index}_{number}, ");
        }
        let x_row_major = domain.strides.is_none().then_some(Contract::INPUT_NOT_ROW_MAJOR);
        let out_row_major = domain.out_strides.is_none().then_some(Contract::OUTPUT_NOT_ROW_MAJOR);
        let x = self.operand("x", domain.dtype, domain.sizes.len(), x_row_major);
        let out = self.operand("out", contract.output_dtype, contract.output_sizes.len(), out_row_major);
        let sizes = self.status("out must have the sizes of the result");
        let [in_place, uses_workspace] = [contract.in_place, self.kernel.uses_workspace()].map(u8::from);
        Ok(format!(
            "{text}\nstatic const kg_variant kg_variants_{index}[] = {{{listed}NULL}};\n\
             static const kg_function kg_function_{index} = {{\n    {x},\n    {out},\n    \
             {}, {in_place}, {uses_workspace}, {sizes},\n    \
             kg_check_input_{index}, {check_output}, kg_variants_{index}\n}};\n",
            domain.arguments.len()
        ))
    }

    fn stage(&mut self, name: &str, stage: &Stage, output_sizes: &[symshape::Register]) -> Result<String, Error> {
        let mut body = Body::new(&stage.program, |guard| {
            let condition = &stage.conditions[guard];
            (self.status(condition).to_string(), condition)
        })?;
        body.line("(void)in, (void)symbols, (void)output_sizes;");
        for (array, registers) in [("symbols", &stage.symbols[..]), ("output_sizes", output_sizes)] {
            for (at, &register) in registers.iter().enumerate() {
                body.line(&format!("{array}[{at}] = {};", body.value(register)));
            }
        }
        let parameters = "const int64_t *in, int64_t *symbols, int64_t *output_sizes";
        Ok(format!("\nstatic int kg_check_{name}_{}({parameters}) {}", self.index, body.finish()))
    }

    fn variant(&mut self, number: usize, variant: &VariantEntry) -> Result<String, Error> {
        let host = &variant.host;
        let mut body = Body::new(&host.program, |guard| {
            let guard = &host.guards[guard];
            let status = match guard.otherwise {
                Otherwise::OtherVariant => "KG_MISMATCH".into(),
                Otherwise::NothingToDo => "0".into(),
                Otherwise::Refuse => self.status(&guard.text).to_string(),
            };
            (status, &guard.text)
        })?;
        body.line("(void)in, (void)at, (void)launch;");
        let module = self.manifest.modules.iter().position(|module| Some(&module.entry) == variant.module.as_ref());
        if let Some((launch, module)) = host.launch.as_ref().zip(module) {
            body.line(&format!("launch->module = {module};"));
            body.line(&format!("launch->blocks = {};", body.value(launch.blocks)));
            body.line(&format!("launch->workspace = {};", body.value(launch.workspace)));
            body.line(&format!("launch->count = {};", launch.arguments.len()));
            for (at, argument) in launch.arguments.iter().enumerate() {
                let value = match *argument {
                    Argument::Input(by) => format!("at->input + (uint64_t){} * {}", body.value(by), host.input_size),
                    Argument::Output(by) => format!("at->output + (uint64_t){} * {}", body.value(by), host.output_size),
                    Argument::Workspace => "at->workspace".into(),
                    Argument::Int(value, Width::W32) => format!("(uint32_t){}", body.value(value)),
                    Argument::Int(value, Width::W64) => format!("(uint64_t){}", body.value(value)),
                    Argument::Multiplier(by, width) => format!("kg_multiplier({}, {})", body.value(by), width.bits()),
                    Argument::Shift(by) => format!("kg_shift({})", body.value(by)),
                    Argument::Parameter => return Err(Error::Internal("a bundle's kernel takes a parameter".into())),
                };
                body.line(&format!("launch->arguments[{at}] = {value};"));
            }
        }
        let parameters = "const int64_t *in, const kg_addresses *at, kg_launch *launch";
        let (summary, index) = (comment(&summary(&variant.report)), self.index);
        Ok(format!("\n/* {summary}*/\nstatic int kg_variant_{index}_{number}({parameters}) {}", body.finish()))
    }

    /// The initialiser of a `kg_operand`. `row_major` is that condition, if the tensor has it.
    fn operand(&mut self, tensor: &str, dtype: DType, rank: usize, row_major: Option<&str>) -> String {
        let alignment = self.kernel.domain.alignment.max(dtype.size());
        let statuses = [
            format!("{tensor} must hold {dtype}"),
            format!("{tensor} must have rank {rank}"),
            format!("{tensor} must be on the CUDA device that the module was loaded on"),
            format!("the first element of {tensor} must be at a multiple of {alignment} bytes"),
        ];
        let statuses = statuses.map(|condition| self.status(&condition).to_string()).join(", ");
        let strided = row_major.map_or(0, |condition| self.status(condition));
        format!("{{{rank}, {}, {}, {alignment}, {statuses}, {strided}}}", dlpack_code(dtype), dtype.size())
    }

    fn status(&mut self, condition: &str) -> i64 {
        self.statuses.of(format!("{}: {condition}", self.kernel.name))
    }
}

/// DLPack's `DLDataTypeCode`.
fn dlpack_code(dtype: DType) -> u8 {
    match dtype {
        DType::Int8 | DType::Int16 | DType::Int32 | DType::Int64 => 0,
        DType::UInt8 => 1,
        DType::Float16 | DType::Float32 | DType::Float64 => 2,
        DType::BFloat16 => 4,
        DType::Complex32 | DType::Complex64 | DType::Complex128 => 5,
        DType::Bool => 6,
    }
}
