mod check;
mod report;

use crate::outcome::say;
use anyhow::{Context, Result, ensure};
use freshet_authoring::{Project, Template};
use freshet_entity::Options;
use freshet_sql::SETTINGS;
use std::path::{Path, PathBuf};

/// Write, build and check an adapter for another engine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet engine new mine\n  freshet engine build mine\n  \
                        freshet engine check mine/mine.wasm")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start an adapter in Rust, which filters and projects
    #[command(after_help = "Example:\n  freshet engine new mine")]
    New {
        /// The folder to make, after which the engine is named
        name: PathBuf,
    },
    /// Build an adapter's folder into FOLDER/NAME.wasm
    #[command(after_help = "Example:\n  freshet engine build mine")]
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    #[command(after_help = "Example:\n  freshet engine check mine/mine.wasm")]
    Check(check::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::New { name } => create(&name),
        Action::Build { folder } => {
            let project = Project::open(&folder)?.with_context(|| {
                format!(
                    "{} holds no adapter\n  fix: name a folder that `freshet engine new` made",
                    folder.display()
                )
            })?;
            build(&project).map(drop)
        }
        Action::Check(args) => check::run(args),
    }
}

fn create(folder: &Path) -> Result<()> {
    let project = Project::at(folder)?;
    let name = project.name();
    let mut keys = Options::KEYS.iter().chain(SETTINGS);
    ensure!(
        !keys.any(|key| key.split('.').next() == Some(name)),
        "an engine's options begin with its name, and `{name}.*` are Freshet's own\n  \
         fix: choose another name"
    );
    project.create(Template::Engine)?;
    say(format_args!(
        "Made {0}. Its code is in {1}. Next:\n  freshet engine build {0}\n  freshet engine check {2}",
        folder.display(),
        folder.join("src").display(),
        project.component_path().display()
    ));
    Ok(())
}

pub(super) fn build(project: &Project) -> Result<PathBuf> {
    let (bytes, path) = (project.build()?, project.component_path());
    say(format_args!("Wrote {} ({} KB)", path.display(), bytes.div_ceil(1000)));
    Ok(path)
}
