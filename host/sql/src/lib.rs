//! Turns SQL text into bound plans.

mod bind;
mod catalog;
mod declared;
mod error;
mod explain;
mod exprs;
mod filters;
pub mod functions;
mod graph;
mod limits;
mod optimize;
mod script;
mod settings;
mod syntax;
mod user_functions;

pub use catalog::{Catalog, Grant, TableError};
pub use declared::Declared;
pub use error::SqlError;
pub use explain::explain;
pub use exprs::{size, substitute};
pub use filters::{CommutingFilters, commuting_filters};
pub use optimize::calls_user;
pub use script::{Query, Script, Step};
pub use settings::{SETTINGS, duration};
pub use syntax::{ends_statement, lexemes};
pub use user_functions::Functions;
