//! What the demo prints.

use super::ticker::SYMBOLS;
use crate::remote::show_bytes;
use freshet_model::Batch;
use freshet_model::calendar::{DAY, SECOND, write_time};
use freshet_node::api::{QueryStatus, StreamStatus};
use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Stdout, Write};

pub const QUERY: &str = "\
SELECT window_end, symbol, LAST_VALUE(price) AS price, COUNT(*) AS trades
FROM TABLE(TUMBLE(TABLE trades, DESCRIPTOR(ts), INTERVAL '1' SECOND))
GROUP BY window_start, window_end, symbol";

const BOLD: u8 = 1;
const DIM: u8 = 2;
const RED: u8 = 31;
const GREEN: u8 = 32;
const CYAN: u8 = 36;

/// For each symbol, its last price in cents and its number of trades.
type Window = BTreeMap<Vec<u8>, (i128, i64)>;

pub struct Board {
    out: Stdout,
    in_colour: bool,
    /// Those for which some symbol's result has yet to come.
    windows: BTreeMap<i64, Window>,
    shown: [i128; SYMBOLS.len()],
}

impl Board {
    pub fn new() -> Self {
        let out = io::stdout();
        let in_colour = out.is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let shown = SYMBOLS.map(|(_, cents)| cents.into());
        Self { out, in_colour, windows: BTreeMap::new(), shown }
    }

    fn paint(&self, style: u8, text: &str) -> String {
        if self.in_colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }

    fn say(&self, text: &str) -> io::Result<()> {
        writeln!(&self.out, "{text}")
    }

    pub fn introduce(&self) -> io::Result<()> {
        let [owner, runner, asker] = super::ENTITIES.map(|name| self.paint(CYAN, name));
        self.say(&self.paint(BOLD, "Freshet: one live query across three organisations"))?;
        self.say(&format!("\n  {owner} ──── trades ────▶ {runner} ──── results ────▶ {asker}"))?;
        self.say(
            &self.paint(
                DIM,
                "  owns the stream            runs the query in wasm       asked for it",
            ),
        )?;
        self.say("\nStarting a node for each, linked by libp2p on this machine:\n")
    }

    pub fn node(&self, name: &str, address: &str, how: &str) -> io::Result<()> {
        self.say(&format!("  {} {address:<25} {how}", self.paint(CYAN, &format!("{name:<10}"))))
    }

    pub fn query(&self, running: &QueryStatus) -> io::Result<()> {
        let QueryStatus { asked_by, entity, engine, .. } = running;
        self.say(&format!("\n{asked_by} asks for each second's closing prices:\n"))?;
        QUERY.lines().try_for_each(|line| self.say(&format!("  {}", self.paint(BOLD, line))))?;
        self.say(&format!("\n{entity} runs it on its {engine} engine."))
    }

    pub fn console(&self, url: &str, is_kept: bool) -> io::Result<()> {
        let lasts = if is_kept { "" } else { ", which stays open with --keep" };
        self.say(&format!("\nIts web console{lasts}:\n\n  {}", self.paint(CYAN, url)))
    }

    pub fn invitation(&self, folder: &str) -> io::Result<()> {
        self.say("\nIt runs until Ctrl-C. From another terminal, try:\n")?;
        self.say(&format!("  freshet status --dir {folder}"))?;
        let query = "SELECT * FROM trades WHERE shares = 500";
        self.say(&format!("  freshet sql --dir {folder} -e \"{query}\""))
    }

    pub fn heading(&self) -> io::Result<()> {
        let symbols: String = SYMBOLS.iter().map(|(symbol, _)| format!("{symbol:>9}  ")).collect();
        self.say(&self.paint(DIM, &format!("\n  UTC     {symbols}   trades  computed at")))
    }

    /// Takes results of [`QUERY`], and prints a line for each window that is complete.
    pub fn add(&mut self, results: &Batch, computed_at: &str) -> io::Result<()> {
        let [ends, symbols, prices, trades] = [0, 1, 2, 3].map(|index| &results.columns[index]);
        for row in 0..results.rows {
            let window = self.windows.entry(ends.ints()[row]).or_default();
            let symbol = symbols.bytes().get(row).to_vec();
            window.insert(symbol, (prices.decimals()[row], trades.ints()[row]));
        }
        let complete = self.windows.extract_if(.., |_, window| window.len() == SYMBOLS.len());
        for (end, window) in complete.collect::<Vec<_>>() {
            self.line(end, &window, computed_at)?;
        }
        Ok(())
    }

    fn line(&mut self, end: i64, window: &Window, computed_at: &str) -> io::Result<()> {
        let mut time = Vec::new();
        write_time(&mut time, end.rem_euclid(DAY), SECOND, 0);
        let mut line = format!("  {}", String::from_utf8_lossy(&time));
        for (index, &(cents, _)) in window.values().enumerate() {
            let (colour, arrow) =
                if cents < self.shown[index] { (RED, '▼') } else { (GREEN, '▲') };
            line += &self.paint(colour, &format!("{:>6}.{:02} {arrow}", cents / 100, cents % 100));
            self.shown[index] = cents;
        }
        let trades: i64 = window.values().map(|&(_, trades)| trades).sum();
        self.say(&format!("{line}{trades:>9}  {}", self.paint(CYAN, computed_at)))
    }

    pub fn conclude(
        &self,
        stream: &StreamStatus,
        columns: [usize; 2],
        results: u64,
    ) -> io::Result<()> {
        let [owner, runner, asker] = super::ENTITIES;
        let (rows, bytes, [read, all]) = (stream.rows_out, show_bytes(stream.bytes_out), columns);
        self.say(&format!(
            "\n{owner} sent {runner} {rows} trades, with only the {read} of {all} columns that the \
             query reads ({bytes}).\n{asker} received {results} results, and not one trade.\n\n\
             Next: `freshet demo --keep` to ask your own queries, or see docs/tutorial.md."
        ))
    }
}
