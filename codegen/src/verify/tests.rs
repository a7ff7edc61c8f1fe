//! Plants faults in proved kernels. The verifier must not prove them, and the interpreter must trap on those it can run.

use symshape::{BinaryOp, Expr, Layout, ShapeEnv};

use super::verify_function;
use crate::interpret::Regions;
use crate::ir::{Function, Kind, Statement, Type, Value};
use crate::{Addresses, Call, DType, Error, Op, Outcome, Policy, Region, RegionMut, Variant, Width, cover};

/// A variant for float32 matrices of `rows` by `columns`, each a symbol up to `limit`.
struct Subject {
    variant: Variant,
    function: Function,
}

impl Subject {
    fn new(op: &str, limit: i64, policy: &Policy) -> Self {
        let mut env = ShapeEnv::new();
        let sizes = ["rows", "columns"].map(|name| env.unbacked(name, 40..=limit).unwrap());
        let inputs: Vec<_> = sizes.iter().filter_map(|size| size.as_symbol()).collect();
        let call = Call::new(op.parse::<Op>().unwrap(), DType::Float32, Layout::contiguous(sizes)).alignment(16);
        let variant = cover(&env, &call, &inputs, policy, 1).unwrap().remove(0);
        let subject = Self { function: variant.kernel.as_ref().unwrap().function().unwrap().clone(), variant };
        assert!(subject.variant.verify().is_proved(), "{op}: {:?}", subject.variant.verify());
        subject
    }

    fn verify(&self) -> crate::Verification {
        verify_function(
            self.variant.kernel.as_ref().unwrap().plan(),
            &self.function,
            self.variant.evidence.as_ref().unwrap(),
        )
    }

    /// The first trap on a few matrices.
    fn trap(&self, skew: u64) -> Option<String> {
        (41..=44).find_map(|rows| self.trap_on(rows, skew))
    }

    /// Runs on `rows` by 43 elements. The host program sees aligned pointers, and the kernel's input is `skew` bytes off.
    fn trap_on(&self, rows: usize, skew: u64) -> Option<String> {
        let (host, addresses) = (&self.variant.host, Addresses { input: 1 << 20, output: 2 << 20, workspace: 3 << 20 });
        let mut registers = vec![0; host.registers()];
        host.load(addresses, &[rows as i64, 43], &mut registers);
        assert_eq!(host.run(&mut registers, 0), Outcome::Launch);
        let input = addresses.input + skew;
        let launch = host.launch(&registers, Addresses { input, ..addresses }, 0.0).unwrap();
        let (x, mut out, mut workspace) =
            (vec![0; rows * 43 * 4], vec![0; rows * 43 * 4], vec![0; launch.workspace_bytes]);
        let memory = Regions {
            read: vec![Region { address: input, bytes: &x }],
            written: vec![RegionMut { address: addresses.output, bytes: &mut out }],
            workspace: RegionMut { address: addresses.workspace, bytes: &mut workspace },
        };
        crate::interpret::run(&self.function, &launch, memory, 0).err().as_ref().map(Error::to_string)
    }

    /// Offers each statement to `change`, outermost first, until it takes one.
    fn plant(mut self, mut change: impl FnMut(&mut Statement) -> bool) -> Self {
        fn visit(body: &mut [Statement], change: &mut dyn FnMut(&mut Statement) -> bool) -> bool {
            body.iter_mut().any(|statement| {
                change(statement)
                    || match statement {
                        Statement::If(_, then, otherwise) => visit(then, change) || visit(otherwise, change),
                        Statement::For(_, _, body) => visit(body, change),
                        _ => false,
                    }
            })
        }
        assert!(visit(&mut self.function.body, &mut change), "the kernel has no place for the fault");
        self
    }
}

/// Turns a branch's `a < b` into `a <= b`.
fn loosen(statement: &mut Statement) -> bool {
    let Statement::If(test, ..) = statement else { return false };
    let Kind::Index(Expr::Binary(BinaryOp::Lt, a, b)) = &*test.kind else { return false };
    *test = Value::new(Type::Bool, Kind::Index(Expr::Binary(BinaryOp::Le, a.clone(), b.clone())));
    true
}

#[test]
fn a_bound_that_is_off_by_one_is_refuted_and_traps() {
    for op in ["triu(x)", "sum(x, dim=1)", "argmax(x, dim=0)"] {
        let sound = Subject::new(op, 44, &Policy::tiny());
        assert_eq!(sound.trap(0), None);
        // The first test of a column kernel keeps idle threads out, which is no matter of bounds.
        let mut skipped = usize::from(op == "argmax(x, dim=0)");
        let faulty = sound.plant(|statement| {
            let skips = skipped > 0 && matches!(statement, Statement::If(..));
            skipped -= usize::from(skips);
            !skips && loosen(statement)
        });
        let verification = faulty.verify();
        assert!(
            verification.refuted.iter().any(|line| line.contains("in bounds") && line.contains("fails at")),
            "{op}: {verification:?}"
        );
        assert!(faulty.trap(0).is_some_and(|trap| trap.contains("out of bounds")), "{op}");
    }
}

#[test]
fn a_dropped_alignment_guard_is_refuted_and_traps() {
    let subject = Subject::new("triu(x)", 44, &Policy::tiny());
    let mut evidence = (**subject.variant.evidence.as_ref().unwrap()).clone();
    evidence.tensors[0].as_mut().unwrap().0.phase = evidence.env.unbacked("unguarded", 0..8).unwrap();
    let verification = verify_function(subject.variant.kernel.as_ref().unwrap().plan(), &subject.function, &evidence);
    assert!(verification.refuted.iter().any(|line| line.contains("x is aligned")), "{verification:?}");
    assert!(subject.trap(4).unwrap().contains("misaligned"));
}

#[test]
fn narrow_indices_on_a_large_tensor_are_refuted() {
    for op in ["triu(x)", "sum(x)"] {
        let mut subject = Subject::new(op, 1 << 17, &Policy::for_architecture(90));
        assert_eq!(std::mem::replace(&mut subject.function.width, Width::W32), Width::W64);
        assert!(subject.verify().refuted.iter().any(|line| line.contains("fits the index width")), "{op}");
    }
}

#[test]
fn the_interpreter_traps_on_an_index_that_overflows() {
    let faulty = Subject::new("triu(x)", 44, &Policy::tiny()).plant(|statement| {
        let Statement::Let(_, index, _) = statement else { return false };
        *index = Expr::Binary(BinaryOp::Mul, Box::new(index.clone()), Box::new(Expr::Int(1 << 60)));
        true
    });
    assert!(!faulty.verify().is_proved());
    assert!(faulty.trap(0).unwrap().contains("overflow"));
}

#[test]
fn the_interpreter_traps_on_faults_of_ordering() {
    let replace = |wanted: fn(&Statement) -> bool, with: fn(&Function) -> Statement| {
        let subject = Subject::new("sum(x)", 44, &Policy::tiny());
        let replacement = with(&subject.function);
        subject
            .plant(|statement| {
                wanted(statement) && {
                    *statement = replacement.clone();
                    true
                }
            })
            .trap(0)
            .unwrap()
    };
    let is_barrier = |statement: &Statement| matches!(statement, Statement::Barrier);
    let in_one_thread = |function: &Function| {
        let first = Expr::Binary(BinaryOp::Eq, Box::new(Expr::Symbol(function.thread.clone())), Box::new(Expr::Int(0)));
        Statement::If(Value::new(Type::Bool, Kind::Index(first)), vec![Statement::Barrier], Vec::new())
    };
    assert!(replace(is_barrier, |_| Statement::Comment("")).contains("races"));
    assert!(replace(is_barrier, in_one_thread).contains("only 1 threads"));
    assert!(
        replace(|statement| matches!(statement, Statement::Arrive { .. }), |_| Statement::Barrier)
            .contains("nothing wrote")
    );
}
