//! The asker's side: takes a query in, finds it a host, and keeps its results.

mod account;
mod admit;
mod archive;
mod bag;
mod budget;
mod current;
mod delivery;
mod journal;
mod lead;
mod line;
mod place;
mod registry;
mod results;
mod resumption;
mod run;
mod session;
mod shelves;
mod table;
mod tie;

pub(crate) use admit::{allowed, ask};

pub(crate) use current::current_table;
pub(super) use delivery::{Delivery, Errands};
pub(crate) use place::Unplaced;
pub(super) use place::{Search, start_run};
pub(super) use registry::Whereabouts;
pub(crate) use registry::{AskedQueries, AskedQuery, Busy};
pub(crate) use results::Follower;
pub(super) use resumption::resume;
pub(crate) use resumption::{adopt, hand_back};
pub(super) use run::{Run, Step};
pub(super) use session::{Away, Refused, locate, reach, request, survey};
pub(crate) use session::{inspect, measure};
pub(crate) use tie::Tie;
