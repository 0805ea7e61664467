use crate::arguments::{ScriptArgs, SetArgs};
use crate::local::{Files, InputArgs, prepare};
use crate::remote::{
    Folder, RemoteCatalog, describe_placement, describe_running, describe_transfer, write_diagnosis,
};
use anyhow::Result;
use freshet_federation::interest::{Interest, not_filtered_upstream};
use freshet_model::Plan;
use freshet_sql::{Catalog, Query, Step};
use std::io::{self, Write};

/// Show a script's plans, or why a running query is silent and where it runs
#[derive(clap::Args)]
#[command(mut_arg("dir", |dir| dir.conflicts_with("inputs").help("Plan against the streams known to the node in this folder")))]
#[command(after_help = "Examples:\n  freshet explain query.sql\n  freshet explain q1 --dir a")]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,
    /// The name of a running query, which may also be given in place of the file
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "sql", "inputs", "options"])]
    query: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    set: SetArgs,
    #[command(flatten)]
    folder: Folder,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(name) = args.query.as_deref().or(args.script.as_name()) {
        let (client, out) = (args.folder.client()?, &mut io::stdout().lock());
        let diagnosis = client.diagnose(name)?;
        write_diagnosis(out, &diagnosis)?;
        return describe_running(
            out,
            &client.status()?,
            (&diagnosis.query.asked_by, &diagnosis.query.name),
        );
    }
    let (mut script, options) = prepare(&args.script, &args.set)?;
    options.refuse_offered()?;
    let node = args.folder.is_given().then(|| args.folder.client()).transpose()?;
    let mut catalog: Box<dyn Catalog> = match &node {
        Some(node) => Box::new(RemoteCatalog::dry_run(node.clone())),
        None => {
            let mut files = Files::new(args.inputs)?;
            files.functions.limits = options.functions;
            Box::new(files)
        }
    };
    while let Some(step) = script.next_step(&mut *catalog)? {
        let text = match (step, &node) {
            (Step::Query(Query { plan, .. }) | Step::Insert(Query { plan, .. }, _), Some(node)) => {
                let (placement, transfer) =
                    (describe_placement(node, &plan)?, describe_transfer(node, &plan)?);
                format!("{}\n\n{placement}\n\n{transfer}", describe(&plan).trim_end())
            }
            (Step::Query(query) | Step::Insert(query, _), None) => describe(&query.plan),
            (Step::Text(text), _) => text,
        };
        writeln!(io::stdout(), "{}", text.trim_end())?;
    }
    Ok(())
}

fn describe(plan: &Plan) -> String {
    let sent = plan.sources.iter().zip(Interest::of_plan(plan)).map(|(source, interest)| {
        format!("{}: {}", source.table.name, interest.describe(&source.table))
    });
    let mut text = freshet_sql::explain(plan);
    let sections = [
        ("Asked of upstream entities", sent.collect()),
        ("Not filtered upstream", not_filtered_upstream(plan)),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{title}\n  {}\n", lines.join("\n  "));
    }
    let fragments = freshet_entity::describe_fragments(plan);
    format!("{text}\nFragments on the built-in engine\n{fragments}")
}
