//! Moves a running query to another entity, with no state shipped. `docs/moving.md` has the steps.

mod cutover;
mod drain;
mod history;
mod look_back;
mod newcomer;
mod orders;
mod past;
mod relocate;

pub(super) use cutover::{Errand, Fault, Switched, run};
pub(super) use drain::leave;
pub(crate) use drain::{drain, undrain};
pub(crate) use history::Moves;
pub(super) use history::entry;
pub(super) use newcomer::Newcomer;
pub(super) use orders::consider;
pub(crate) use orders::{hosted_named, move_query, propose_move};
pub(crate) use past::refresh_horizons;
pub(super) use past::{Past, Travelled, watch_horizons};
