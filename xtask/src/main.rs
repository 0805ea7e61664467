//! Chores of the repository, run as `cargo xtask`.

mod clang;
mod dist;
mod flink;
mod guests;
mod sources;

use anyhow::Result;

const USAGE: &str = "usage: cargo xtask guests [--lint] [NAME…]
       cargo xtask flink [--stop | --connector] [--dir FOLDER] [--port N]
       cargo xtask dist [--binary PATH]

  guests         rebuild the committed wasm components, or those named
  guests --lint  run clippy on the guests, for wasm
  flink          start a local Flink cluster, and print its gateway's URL
  flink --stop   stop it; --connector only builds the jar for another cluster
  dist           build a release archive in target/dist, and print its path
  dist --binary  pack a binary that is already built";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let root = sources::repository_root(&std::env::current_dir()?)?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["guests", ref rest @ ..] => guests::run(&root, rest),
        ["flink", ref rest @ ..] => flink::run(&root, rest),
        ["dist", ref rest @ ..] => dist::run(&root, rest),
        _ => {
            eprintln!("{USAGE}");
            std::process::exit(2)
        }
    }
}
