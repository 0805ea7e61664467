use crate::arguments::SetArgs;
use crate::outcome::{WrongUsage, on_interrupt};
use crate::remote::Folder;
use anyhow::Result;
use freshet_node::{Options, RunningNode};
use std::io::Write;
use std::sync::mpsc;
use tracing::info;

/// How often it looks whether its entity has another head.
const LOOK: std::time::Duration = std::time::Duration::from_millis(50);
/// Run an entity's node or one of its processors, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet node --dir a --listen /ip4/0.0.0.0/tcp/7400")]
pub struct Args {
    /// Where peers reach it, such as /ip4/0.0.0.0/tcp/7400; may be repeated; with `none` it only
    /// dials out [default: TCP and QUIC on port 7400 of every interface, or a free port if it is taken]
    #[arg(long, value_name = "MULTIADDR")]
    listen: Vec<String>,
    /// Where commands reach it; port 0 picks a free one; off loopback it takes TLS
    /// [default: 127.0.0.1:0]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// Where PostgreSQL clients reach it, with the token as their password; off loopback it takes TLS
    #[arg(long, value_name = "HOST:PORT")]
    pg: Option<String>,
    /// How it writes its log to standard error; FRESHET_LOG sets the level
    #[arg(long, value_enum, default_value = "text")]
    pub log: LogFormat,
    /// What runs its queries: builtin, sqlite, flink, or an adapter's .wasm file [default: builtin]
    #[arg(long, value_name = "E")]
    engine: Option<String>,
    #[command(flatten)]
    set: SetArgs,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// An object on each line
    Json,
}

pub fn run(args: Args) -> Result<()> {
    let home = args.folder.home()?;
    let mut options = Options::of(&home)?;
    let listen = (!args.listen.is_empty()).then(|| args.listen.join(","));
    let flags = [
        ("net.listen", listen),
        ("http.listen", args.http),
        ("pg.listen", args.pg),
        ("engine", args.engine),
    ];
    let flags = flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    for (key, value) in args.set.options.into_iter().chain(flags) {
        options.set(&key, &value).map_err(|error| WrongUsage(error.to_string()))?;
    }
    let mut node = RunningNode::start(&home, options)?;
    let (running, stopped) = mpsc::channel::<()>();
    on_interrupt(move || drop(running))?;
    writeln!(std::io::stdout(), "ready {}", node.url())?;
    let (entity, place) = (node.entity(), whereabouts(&node));
    match node.processor() {
        Some(name) => info!("Processor `{name}` of `{entity}` {place}"),
        None => info!("Entity `{entity}` {place}"),
    }
    info!(
        "its console is at {}/, and `freshet console` gives an address that signs in",
        node.url()
    );
    node.pg_address().inspect(|address| info!("takes PostgreSQL clients at {address}"));
    while stopped.recv_timeout(LOOK) == Err(mpsc::RecvTimeoutError::Timeout) {
        node = node.keep_current()?;
    }
    if node.processor().is_some() {
        info!("Moving its work to the other processors. Another Ctrl-C stops it at once.");
    }
    if let Err(error) = node.leave() {
        tracing::warn!("not all work was handed over: {error:#}");
    }
    Ok(())
}

fn whereabouts(node: &RunningNode) -> String {
    let (listening, addresses) = (node.listening().join(", "), node.addresses().join(", "));
    if listening.is_empty() {
        "only dials out".to_owned()
    } else if listening == addresses {
        format!("listens on {listening}")
    } else {
        format!("listens on {listening}, and advertises {addresses}")
    }
}
