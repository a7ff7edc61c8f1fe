//! Specs as people write them, right and wrong.

use miette::Diagnostic;
use symshape_codegen::aot::Spec;

use crate::spec;

pub const GOOD: &str = r#"name = "attention"
assume = ["seq % 8 == 0", "other > 1"]

[symbols]
batch = { min = 1, max = 256 }
seq = { min = 1 }
other = {}
k = {}

[[kernel]]
name = "causal_mask"
expr = "triu_(x, k)"
dtype = "float16"
sizes = ["batch", 32, "seq", "seq"]
alignment = 16
"#;

#[test]
fn a_kernel_takes_the_assumptions_about_its_symbols_and_its_free_symbols_are_arguments() {
    let spec = spec(GOOD);
    let domain = spec.kernels().next().unwrap().1.domain();
    assert_eq!((&domain.assume[..], &domain.arguments[..]), (&["seq % 8 == 0".to_owned()][..], &["k".to_owned()][..]));
    assert_eq!(domain.symbols.keys().collect::<Vec<_>>(), ["batch", "k", "seq"]);
}

#[test]
fn other_spellings_mean_the_same() {
    let domain = |text: &str| spec(text).kernels().next().unwrap().1.domain().clone();
    for (from, to) in [
        ("\n", "\r\n"),
        ("name = \"attention\"", "\u{feff}format = 1"),
        ("float16", "f16"),
        ("float16", "half"),
        ("float16", "torch.float16"),
        ("32,", "\" 32 \","),
        ("32,", "0x20,"),
        ("max = 256", "max = \"2**8\""),
        ("[[kernel]]", "[kernel]"),
        ("[\"seq % 8 == 0\", \"other > 1\"]", "'seq % 8 == 0'"),
    ] {
        assert_eq!(domain(&GOOD.replace(from, to)), domain(GOOD), "{to:?}");
    }
    let unnamed = GOOD.replace("name = \"attention\"", "");
    assert_eq!(Spec::parse("specs/my-masks.v2.toml", &unnamed).unwrap().name(), "my_masks_v2");
}

#[test]
fn each_mistake_is_pointed_at_and_has_a_suggestion() {
    let second =
        |name| format!("alignment = 16\n[[kernel]]\nname = '{name}'\nexpr = 'sum(x)'\ndtype = 'f32'\nsizes = []");
    let mut shown = String::new();
    for (from, to) in [
        ("alignment", "alignement"),
        ("[[kernel]]", "[[kernels]]"),
        ("max = 256", "maximum = 256"),
        ("float16", "flaot16"),
        ("float16", "float8_e4m3"),
        ("\"seq\", \"seq\"", "\"seq\", \"2 * seqq\""),
        ("(x, k)", "(x, k + offset)"),
        ("triu_", "trui_"),
        ("triu_(x, k)", "norm(x, parameter)"),
        ("(x, k)", "(x, k, fill=1+2j)"),
        ("\"other > 1\"", "\"seq % 4 == 1\""),
        ("\"other > 1\"", "\"batch > 300\""),
        ("seq % 8 == 0", "seq % 8 = 0"),
        ("seq % 8 == 0", "seq / 3 < batch / 7"),
        ("min = 1, max = 256", "min = 256, max = 1"),
        ("\"seq\", \"seq\"", "\"seq * seq\", 4"),
        ("\"batch\", 32, \"seq\", \"seq\"", "\"batch * seq\", 4"),
        ("alignment = 16", "assume = ['other < seq']"),
        ("alignment = 16", "strides = ['any', 'any', 'k', 1]"),
        ("alignment = 16", "strides = [1, 2]"),
        ("alignment = 16", "out_strides = 'any'"),
        ("alignment = 16", "alignment = 12"),
        ("alignment = 16", "max_variants = 100000"),
        ("32,", "-32,"),
        ("32,", "32.0,"),
        ("\"batch\", 32, \"seq\", \"seq\"", "\"seq\""),
        ("dtype = \"float16\"\n", ""),
        ("k = {}", "k = 3"),
        ("k = {}", "k = {}\nassume = ['k > 0']"),
        ("\"causal_mask\"", "\u{201c}causal_mask\u{201d}"),
        ("name = \"attention\"", "format = 2"),
        ("\"attention\"", "\"../attention\""),
        ("\"attention\"", "\"stdint\""),
        ("causal_mask", "f(void); int g"),
        ("causal_mask", "load"),
        ("alignment = 16", &second("causal_mask")),
        ("alignment = 16", &second("causal_mask_workspace")),
    ] {
        let text = GOOD.replace(from, to);
        let error = Spec::parse("a.toml", &text).expect_err(to);
        let label = error.labels().unwrap().next().unwrap();
        let help = error.help().unwrap_or_else(|| panic!("no help for {error}"));
        shown += &format!("{error}\n    at: {}\n    help: {help}\n", &text[label.offset()..][..label.len()]);
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn names_that_c_has_taken_are_refused() {
    let parse = |bundle: &str, kernel: &str, k: &str| {
        let table = format!("{{ name = '{kernel}', expr = 'triu(x, {k})', dtype = 'f32', sizes = [2, 2] }}");
        Spec::parse("a.toml", &format!("name = '{bundle}'\nsymbols.{k} = {{}}\nkernel = [{table}]")).is_ok()
    };
    assert!(parse("attention", "t", "K") && parse("size", "mask_t", "diagonal"));
    for (bundle, kernel) in
        [("static", "assert"), ("int64", "t"), ("INT64", "MAX"), ("kg", "call"), ("a", "workspace_max")]
    {
        assert!(!parse(bundle, kernel, "k"), "{bundle}_{kernel}");
    }
    assert!(["out", "stream", "long", "new", "linux", "size_t", "SIZE_MAX"].iter().all(|k| !parse("a", "f", k)));
}

#[test]
fn a_spec_past_a_limit_is_refused() {
    let kernel = |number| format!("[[kernel]]\nname = 'f{number}'\nexpr = 'sum(x)'\ndtype = 'f32'\nsizes = []\n");
    for (text, expected) in [
        (" ".repeat(Spec::MAX_BYTES + 1), "longer than the limit"),
        ((0..=Spec::MAX_KERNELS).map(kernel).collect(), "more than the limit"),
        (kernel(0).replace("[]", &format!("{:?}", [1; 17])), "at most 16"),
        (kernel(0).replace("[]", &"[".repeat(100_000)), "recurs"),
        (kernel(0).replace("[]", &format!("['{}1{}']", "(".repeat(100_000), ")".repeat(100_000))), "over the limit"),
        (kernel(0).replace("[]", "['9**9**9']"), "over the limit"),
    ] {
        let error = Spec::parse("a.toml", &text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
