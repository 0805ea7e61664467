mod rows;
mod test;

use crate::outcome::say;
use anyhow::{Context, Result};
use freshet_authoring::{Language, Project, Template};
use std::path::{Path, PathBuf};

/// Write, build and test a function for SQL, in Rust, C, Python or JavaScript
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet operator new mine --lang python\n  \
                        freshet operator build mine\n  freshet operator test mine")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start an operator that keeps a running total, with a test
    #[command(after_help = "Example:\n  freshet operator new mine --lang python")]
    New {
        /// The folder to make
        name: PathBuf,
        /// rust, c, python or js
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build an operator's folder into FOLDER/NAME.wasm
    #[command(after_help = "Example:\n  freshet operator build mine")]
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    #[command(after_help = "Example:\n  freshet operator test mine")]
    Test(test::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::New { name, lang } => {
            Project::at(&name)?.create(Template::Operator(lang))?;
            say(format_args!(
                "Made {0}. Its code is in {1}. Next:\n  freshet operator build {0}\n  \
                 freshet operator test {0}",
                name.display(),
                name.join(lang.source()).display(),
            ));
            Ok(())
        }
        Action::Build { folder } => super::engine::build(&open(&folder)?).map(drop),
        Action::Test(args) => test::run(args),
    }
}

fn open(folder: &Path) -> Result<Project> {
    Language::of(folder).with_context(|| {
        format!(
            "{} holds no operator\n  fix: name a folder that `freshet operator new` made",
            folder.display()
        )
    })?;
    Project::at(folder)
}
