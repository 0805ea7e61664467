mod board;
mod ticker;

use crate::outcome::{on_interrupt, was_interrupted};
use anyhow::{Context, Result, bail};
use board::Board;
use freshet_model::results::Event;
use freshet_node::api::{NewInvitation, NewQuery};
use freshet_node::{Client, Delivery, Home, NodeCatalog, Options, RunningNode, Subscription};
use freshet_sql::{Script, Step};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};
use ticker::Ticker;

/// The stream's owner, the entity that runs the query, and the one that asks.
const ENTITIES: [&str; 3] = ["exchange", "analytics", "desk"];
const STREAM: &str = "trades";
const TRADING_TIME: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(50);
const TRADES_PER_TICK: std::ops::Range<usize> = 500..1500;

/// Watch three entities run a query on a generated stock ticker
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet demo --keep")]
pub struct Args {
    /// Keep it running until Ctrl-C, so that you can query it from another terminal
    #[arg(long)]
    keep: bool,
}

/// The nodes share this process, so that none can outlive it.
struct Member {
    client: Client,
    console: String,
    _node: RunningNode,
}

pub fn run(Args { keep }: Args) -> Result<()> {
    on_interrupt(|| ())?;
    let scratch = tempfile::Builder::new().prefix("freshet-demo-").tempdir()?;
    let mut board = Board::new();
    board.introduce()?;
    let owner = start(scratch.path(), ENTITIES[0], None, &board)?;
    let runner = start(scratch.path(), ENTITIES[1], Some(&owner), &board)?;
    let asker = start(scratch.path(), ENTITIES[2], Some(&owner), &board)?;

    plan(&owner, ticker::CREATE_TABLE)?;
    let mut results = ask(&asker)?;
    board.query(runner.client.status()?.queries.first().context("the query is not running")?)?;
    board.console(&runner.console, keep)?;
    if keep {
        board.invitation(&scratch.path().join(ENTITIES[2]).display().to_string())?;
    }
    board.heading()?;
    let watching = AtomicBool::new(true);
    thread::scope(|scope| {
        let trading = scope.spawn(|| trade(&owner.client, keep, &watching));
        let watched = watch(&mut results, &mut board, || trading.is_finished());
        watching.store(false, Ordering::Relaxed);
        trading.join().expect("trading does not panic").and(watched)
    })?;

    let (source, status) = (&results.plan.sources[0], owner.client.status()?);
    let columns = [source.columns.len(), source.table.columns.len()];
    Ok(board.conclude(&status.streams[0], columns, results.position())?)
}

fn start(scratch: &Path, name: &str, founder: Option<&Member>, board: &Board) -> Result<Member> {
    let folder = scratch.join(name);
    let invitation = NewInvitation {
        valid_for_ms: 60_000,
        administrator: false,
        processor: false,
        client: false,
    };
    let (home, how) = match founder {
        None => (Home::init(&folder, name)?, "founded the federation"),
        Some(founder) => (
            Home::join(&folder, name, &founder.client.invite(&invitation)?)?,
            "joined by invitation",
        ),
    };
    let mut options = Options::default();
    options.set("net.listen", "/ip4/127.0.0.1/tcp/0")?;
    options.set("log.retention", "64MiB")?;
    let node = RunningNode::start(&home, options)?;
    board.node(name, &node.addresses()[0], how)?;
    Ok(Member { client: Client::connect(&folder)?, console: home.console_url()?, _node: node })
}

/// Runs one statement, and gives its plan if it is a query.
fn plan(at: &Member, statement: &str) -> Result<Option<Step>> {
    Ok(Script::parse("demo", statement)?.next_step(&mut NodeCatalog::new(at.client.clone()))?)
}

fn ask(asker: &Member) -> Result<Subscription> {
    let Some(Step::Query(query)) = plan(asker, board::QUERY)? else {
        bail!("the demo's statement is not a query");
    };
    let (name, on) = (Some("prices".to_owned()), Some(ENTITIES[1].to_owned()));
    asker.client.query(NewQuery { name, on, ..NewQuery::of(query) })
}

/// Publishes until the time is up or nobody watches, and then closes the stream.
fn trade(owner: &Client, endless: bool, watching: &AtomicBool) -> Result<()> {
    let (mut ticker, opened) = (Ticker::new(), Instant::now());
    let wanted = || watching.load(Ordering::Relaxed) && !was_interrupted();
    while wanted() && (endless || opened.elapsed() < TRADING_TIME) {
        let trades = ticker.trades(fastrand::usize(TRADES_PER_TICK), freshet_entity::now());
        owner.append(STREAM, &trades)?;
        thread::sleep(TICK);
    }
    owner.close(STREAM)
}

/// Shows results until the query ends. If trading broke off the stream stays open, so then a second
/// of silence ends it too.
fn watch(results: &mut Subscription, board: &mut Board, closed: impl Fn() -> bool) -> Result<()> {
    let mut silences = 0;
    while silences < 5 {
        match results.receive()? {
            Delivery::Event(Event::Rows(rows)) => board.add(&rows, &results.entity)?,
            Delivery::Event(Event::Failed(why)) => bail!(why),
            Delivery::Event(Event::Finished) | Delivery::Cancelled => break,
            Delivery::Idle | Delivery::Outage(_) if closed() => silences += 1,
            Delivery::Idle | Delivery::Outage(_) | Delivery::Event(_) => {}
        }
    }
    Ok(())
}
