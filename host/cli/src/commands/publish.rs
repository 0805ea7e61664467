use crate::arguments::parse_patience;
use crate::outcome::{Interrupted, on_interrupt, say, warn, was_interrupted};
use crate::remote::Folder;
use anyhow::{Result, anyhow, bail};
use freshet_formats::{Input, ReadSettings, Reader};
use freshet_model::clock::SourceClock;
use freshet_model::{Batch, Table, Zone};
use freshet_node::{Client, Numbering, is_transient};
use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Batches that are ready are joined up to this size, and share one write to the owner's disk.
const APPEND_BYTES: usize = 1 << 20;
const BATCHES_READ_AHEAD: usize = 8;
/// How often rows go out under `--rate`, and Ctrl-C is looked for.
const TICK: Duration = Duration::from_millis(20);

/// Append the rows of a file or pipe to a stream
#[derive(clap::Args)]
#[command(after_help = "Example:\n  freshet publish trades trades.csv --dir a --close")]
pub struct Args {
    /// A stream that this entity owns
    stream: String,
    /// The rows, read by the stream's options [default: standard input]
    file: Option<String>,
    /// Send no faster than this
    #[arg(long, value_name = "ROWS_PER_S", value_parser = parse_rate)]
    rate: Option<f64>,
    /// End the stream after these rows, which finishes its queries
    #[arg(long)]
    close: bool,
    /// Names this input. Publishing it again under the same key adds only the rows not yet stored
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// How long to wait for a node that is lost, and then go on with no row lost or doubled [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_patience)]
    retry_for: Option<Duration>,
    #[command(flatten)]
    folder: Folder,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.001..f64::INFINITY).contains(rate));
    rate.ok_or("give a number of rows a second, from 0.001 up")
}

pub fn run(args: Args) -> Result<()> {
    let client = args.folder.first(args.retry_for, Ok)?;
    let mut line = Line { client, retry_for: args.retry_for.unwrap_or(Duration::from_secs(10)) };
    let table = line.call(|client| client.stream(&args.stream))?.table;
    let at_terminal = args.file.is_none() && std::io::stdin().is_terminal();
    if !(args.close && at_terminal) {
        let input = Input::open(args.file.as_deref().unwrap_or("-"))?;
        if !args.close && args.key.is_none() {
            // With no rows, this checks that the stream takes them before any are waited for.
            line.call(|client| client.append(&table.name, &Batch::empty(&table.columns)))?;
        }
        if at_terminal {
            say("Reading rows from the terminal; Ctrl-D ends them.");
        }
        publish(&mut line, &table, input, &args)?;
    }
    if args.close { line.call(|client| client.close(&table.name)) } else { Ok(()) }
}

/// The way to the node, for requests that may be repeated.
struct Line {
    client: Client,
    retry_for: Duration,
}

impl Line {
    fn call<T>(&mut self, request: impl Fn(&Client) -> Result<T>) -> Result<T> {
        let (mut outcome, lost_at) = (request(&self.client), Instant::now());
        while outcome.as_ref().is_err_and(is_transient) && lost_at.elapsed() < self.retry_for {
            check_interrupt()?;
            thread::sleep(5 * TICK);
            if self.client.reconnect().is_ok() {
                outcome = request(&self.client);
            }
        }
        outcome
    }
}

fn publish(line: &mut Line, table: &Table, input: Input, args: &Args) -> Result<()> {
    let freshet_entity::Options { batch_rows, threads, .. } = Default::default();
    let settings = ReadSettings { batch_rows, threads, zone: Zone::default() };
    let reader = input.read(table, &Vec::from_iter(0..table.columns.len()), &settings)?;
    let (batches, reading) = read_ahead(reader);
    on_interrupt(|| ())?;
    let pace = args.rate.map(|rate| Pace { rate, due: Instant::now() });
    let key = args.key.clone().unwrap_or_else(freshet_node::fresh_key);
    let mut publisher =
        Publisher { line, stream: &table.name, key, key_rows: 0, pace, tally: Tally::default() };
    let outcome = publisher.send_all(&batches).and_then(|()| {
        let (reader, outcome) = reading.join().map_err(|_| anyhow!("the reader stopped"))?;
        reader.warnings().into_iter().for_each(warn);
        Ok(outcome?)
    });
    let mut clock = SourceClock::new(0);
    clock.future_rows = publisher.tally.from_the_future;
    clock.future_warning(&table.name).into_iter().for_each(warn);
    let Publisher { tally, key, .. } = publisher;
    if was_interrupted() {
        say(&tally);
    } else if let (Ok(()), Some(key), 1..) = (&outcome, &args.key, tally.repeated) {
        let (new, old) = (tally.stored - tally.repeated, tally.repeated);
        say(format_args!(
            "The first {old} row(s) were stored under `{key}` already; {new} were new."
        ));
    }
    let resumes = format!("; with --key {key} the same input goes on from there");
    let resumes = if tally.stored > 0 || tally.in_doubt > 0 { &resumes } else { "" };
    outcome.map_err(|error| anyhow!("{error:#}\n  {tally}{resumes}"))
}

type Read = (Reader, Result<(), freshet_formats::Error>);

/// Reads on a thread of its own, so that parsing goes on while the disk is waited for.
fn read_ahead(mut reader: Reader) -> (Receiver<Batch>, JoinHandle<Read>) {
    let (sender, batches) = mpsc::sync_channel(BATCHES_READ_AHEAD);
    let reading = thread::spawn(move || {
        loop {
            match reader.next_batch().map(|batch| batch.map(|batch| sender.send(batch))) {
                Ok(Some(Ok(()))) => {}
                ended => return (reader, ended.map(drop)),
            }
        }
    });
    (batches, reading)
}

#[derive(Default)]
struct Tally {
    stored: u64,
    /// Of those, the ones that an earlier request had stored.
    repeated: u64,
    /// Rows that were sent, with no answer.
    in_doubt: usize,
    from_the_future: u64,
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.stored {
            1 => write!(f, "1 row was stored")?,
            rows => write!(f, "{rows} rows were stored")?,
        }
        match self.in_doubt {
            0 => Ok(()),
            rows => write!(f, ", and perhaps the next {rows}"),
        }
    }
}

struct Publisher<'a> {
    line: &'a mut Line,
    stream: &'a str,
    key: String,
    /// How many rows the stream has under the key, as far as that is known.
    key_rows: u64,
    pace: Option<Pace>,
    tally: Tally,
}

impl Publisher<'_> {
    fn send_all(&mut self, batches: &Receiver<Batch>) -> Result<()> {
        loop {
            check_interrupt()?;
            let mut batch = match batches.recv_timeout(TICK) {
                Ok(batch) => batch,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            while batch.byte_size() < APPEND_BYTES
                && let Ok(more) = batches.try_recv()
            {
                batch.append(&more);
            }
            Client::pieces(batch).iter().try_for_each(|piece| self.send_paced(piece))?;
        }
    }

    fn send_paced(&mut self, batch: &Batch) -> Result<()> {
        let mut sent = 0;
        while sent < batch.rows {
            let (left, known) = (batch.rows - sent, self.key_rows - self.tally.stored);
            let rows = match &mut self.pace {
                _ if known > 0 => left.min(known as usize),
                Some(pace) => pace.wait(left)?,
                None => left,
            };
            if known > 0 {
                self.tally.stored += rows as u64;
                self.tally.repeated += rows as u64;
            } else if rows == batch.rows {
                self.send(batch)?;
            } else {
                self.send(&batch.slice(sent..sent + rows))?;
            }
            sent += rows;
        }
        Ok(())
    }

    fn send(&mut self, batch: &Batch) -> Result<()> {
        let numbering = Some(Numbering { key: &self.key, after: self.tally.stored });
        let appended = self.line.call(|client| client.append_once(self.stream, batch, numbering));
        let appended = appended.inspect_err(|error| {
            self.tally.in_doubt = if is_transient(error) { batch.rows } else { 0 };
        })?;
        self.tally.stored += batch.rows as u64;
        self.tally.repeated += appended.repeated_rows;
        self.key_rows = appended.key_rows.max(self.tally.stored);
        self.tally.from_the_future += appended.future_rows;
        Ok(())
    }
}

struct Pace {
    /// Rows a second.
    rate: f64,
    /// When the next row may go.
    due: Instant,
}

impl Pace {
    /// Waits until rows may go, and says how many of those that are ready. A slow disk is made up
    /// for with larger appends, but a long pause in the input earns no burst.
    fn wait(&mut self, ready: usize) -> Result<usize> {
        while let Some(early) = self.due.checked_duration_since(Instant::now()) {
            check_interrupt()?;
            thread::sleep(early.min(TICK));
        }
        let behind = self.due.elapsed().min(10 * TICK);
        let rows = (((behind + TICK).as_secs_f64() * self.rate) as usize).clamp(1, ready);
        self.due = Instant::now() - behind + Duration::from_secs_f64(rows as f64 / self.rate);
        Ok(rows)
    }
}

fn check_interrupt() -> Result<()> {
    if was_interrupted() {
        bail!(Interrupted);
    }
    Ok(())
}
