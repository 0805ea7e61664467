//! The components that ship inside the binary. Each is loaded once, when it is first needed.

use freshet_model::plan::{Operator, OperatorConfig};
use freshet_model::{ExprKind, Function, Schema};
use freshet_sandbox::{Chain, Component, Error, Limits, Result, Stage, Trust};
use freshet_sql::functions::{any_call, expressions};
use std::sync::OnceLock;

pub struct Prebuilt {
    name: &'static str,
    pub wasm: &'static [u8],
    trust: Trust,
    hash: OnceLock<[u8; 32]>,
    component: OnceLock<Result<Component>>,
}

impl Prebuilt {
    pub fn hash(&self) -> [u8; 32] {
        *self.hash.get_or_init(|| blake3::hash(self.wasm).into())
    }

    pub fn component(&self) -> Result<Component> {
        self.component.get_or_init(|| Component::load(self.name, self.wasm, self.trust)).clone()
    }
}

macro_rules! prebuilt {
    ($name:literal) => {
        prebuilt!($name, ".wasm", BuiltIn)
    };
    ($name:literal, $ending:literal, $trust:ident) => {
        Prebuilt {
            name: $name,
            wasm: include_bytes!(concat!("../../../operators/prebuilt/", $name, $ending)),
            trust: Trust::$trust,
            hash: OnceLock::new(),
            component: OnceLock::new(),
        }
    };
}

pub static OPERATORS: Prebuilt = prebuilt!("operators");
/// The same with regular expressions, JSON and hashes, which take longer to compile.
static EXTENDED_OPERATORS: Prebuilt = prebuilt!("operators-extended");

/// The adapters that `--engine` knows by name. Those of other engines are limited and checked like
/// any from a file.
pub static ENGINES: [(&str, Prebuilt); 3] = [
    ("builtin", prebuilt!("engine-builtin")),
    ("sqlite", prebuilt!("engine-sqlite", ".wasm.zst", Foreign)),
    ("flink", prebuilt!("engine-flink", ".wasm.zst", Foreign)),
];

pub fn with_hash(hash: [u8; 32]) -> Option<&'static Prebuilt> {
    [&OPERATORS, &EXTENDED_OPERATORS].into_iter().find(|prebuilt| prebuilt.hash() == hash)
}

/// A built-in operator and the schemas of its inputs.
pub type Step = (OperatorConfig, Vec<Schema>);

/// Roughly what a row costs an operator, beside what it costs another.
pub fn effort(operator: &Operator) -> f64 {
    let mut effort = if operator.keys(0).is_some() { 30.0 } else { 2.0 };
    effort += if matches!(operator, Operator::Function(_)) { 100.0 } else { 0.0 };
    for expression in expressions(operator) {
        expression.walk(&mut |part| {
            effort += match &part.kind {
                ExprKind::Call(function, _) if function.is_extended() => 100.0,
                ExprKind::Call(Function::Text(_) | Function::Time(_), _) => 15.0,
                ExprKind::Call(..) => 1.0,
                _ => 0.0,
            };
        });
    }
    effort
}

/// The smaller of the two components that can run all of `operators`.
pub fn prebuilt_for<'a>(operators: impl Iterator<Item = &'a Operator>) -> &'static Prebuilt {
    let extended = operators
        .flat_map(expressions)
        .any(|it| any_call(it, |function, _, _| function.is_extended()));
    if extended { &EXTENDED_OPERATORS } else { &OPERATORS }
}

/// Opens operators that each feed the next, in a new instance.
pub fn open_chain(
    component: &Component,
    steps: &[Step],
    max_rows: usize,
    limits: Limits,
) -> Result<Chain> {
    Chain::open(component, &stages(steps)?, max_rows, limits)
}

pub fn stages(steps: &[Step]) -> Result<Vec<Stage>> {
    let stage = |(config, inputs): &Step| {
        let name = config.operator.name().to_owned();
        let config = postcard::to_stdvec(config).map_err(|e| Error::Reported(e.to_string()))?;
        Ok(Stage { name, config, inputs: inputs.clone() })
    };
    steps.iter().map(stage).collect()
}
