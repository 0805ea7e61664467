//! What the README, the tutorial, the examples and `--help` tell a new user is true.

mod examples;
mod help;
mod page;
mod readme;
mod terminal;
mod tutorial;
