//! Tests through the real binary. They are one program, so that it is linked once.

mod allocation;
mod authoring;
mod catalog;
mod coordinators;
mod crashes;
mod crowd;
mod discovery;
mod engines;
mod federation;
mod functions;
mod golden;
mod interests;
mod ledger;
mod manual;
mod membership;
mod moves;
mod nodes;
mod prebuilt;
mod processors;
mod queries;
mod run;
mod sql;
mod support;
mod trees;
mod trust;
mod user_functions;
