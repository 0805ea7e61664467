//! Scalar functions and operators: their signatures, Flink's type rules and implicit casts.
//!
//! Errors are plain messages, `problem\n  fix: ...`, to which the binder adds the place.

mod arithmetic;
mod call;
mod casts;
mod catalog;
mod json_path;
mod literals;
mod properties;
mod show;
mod types;
mod zones;

pub use casts::cast;
pub use literals::typed_literal;
pub use properties::{any_call, can_fail, expressions, is_deterministic};
pub use show::show;
pub use types::common_type;
pub use zones::zone;

use call::Call;
use catalog::Definition;
use freshet_model::{Expr, Zone, names};

type Result<T = Expr> = std::result::Result<T, String>;

/// Flink's functions whose results could not be computed again after a crash or a move.
fn is_random(name: &str) -> bool {
    ["RAND", "RAND_INTEGER", "UUID"].iter().any(|random| random.eq_ignore_ascii_case(name))
}

fn find(name: &str) -> Option<(&'static str, &'static Definition)> {
    catalog::definitions().find_map(|definition| {
        Some((definition.names().find(|known| known.eq_ignore_ascii_case(name))?, definition))
    })
}

/// Binds a call of the function or operator of that name, in any case.
pub fn call(name: &str, args: Vec<Expr>, zone: &Zone) -> Result {
    match find(name) {
        Some((name, definition)) => {
            (definition.bind)(Call { name, signature: definition.signature, args, zone })
        }
        None if is_random(name) => Err(format!(
            "`{name}` is not supported, since a replay must give the same results\n  \
             fix: derive the value from the row, with HASH_CODE or MD5"
        )),
        None => {
            let fix = names::nearest(name, names()).map_or_else(
                || "docs/functions.md lists those that exist".to_owned(),
                |nearest| format!("did you mean `{nearest}`?"),
            );
            Err(format!("unknown function `{name}`\n  fix: {fix}"))
        }
    }
}

/// Whether [`call`] knows the name, if only to say why it is refused.
pub fn exists(name: &str) -> bool {
    find(name).is_some() || is_random(name)
}

/// The names that can be called, without the operators.
pub fn names() -> Vec<&'static str> {
    let is_word = |name: &&str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    catalog::definitions().flat_map(Definition::names).filter(is_word).collect()
}
