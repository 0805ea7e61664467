//! Entities and their processors, as `freshet node` processes on loopback in a temporary folder.

use crate::portal::Portal;
use crate::process::{self, Running};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// How long anything is waited for, before it counts as stuck.
pub const PATIENCE: Duration = Duration::from_secs(120);

struct Node {
    process: Running,
    portal: Portal,
    settings: Vec<String>,
}

/// Nodes are known by their names. An entity's head has the entity's.
pub struct Federation {
    nodes: BTreeMap<String, Node>,
    /// The network namespace and address of each node that is not on loopback.
    pub places: BTreeMap<String, (String, String)>,
    founder: Option<String>,
    freshet: PathBuf,
    /// Last, so that the nodes have stopped when it is removed.
    folder: tempfile::TempDir,
}

impl Federation {
    pub fn new(freshet: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self {
            nodes: BTreeMap::new(),
            places: BTreeMap::new(),
            founder: None,
            freshet: freshet.into(),
            folder,
        })
    }

    /// Starts an entity's head. The first is the founder. `settings` are `KEY=VALUE`.
    pub fn add_entity(&mut self, name: &str, settings: &[&str]) -> Result<()> {
        match &self.founder {
            None => self.run(name, &["init", "--name", name])?,
            Some(founder) => {
                self.run(name, &["join", &self.run(founder, &["invite"])?, "--name", name])?
            }
        };
        self.founder.get_or_insert_with(|| name.into());
        self.start(name, settings)
    }

    pub fn add_processor(&mut self, entity: &str, name: &str, settings: &[&str]) -> Result<()> {
        let token = self.run(entity, &["invite", "--as", "processor"])?;
        self.run(name, &["join", &token, "--name", name])?;
        self.start(name, settings)
    }

    /// Kills the node if it runs, and starts it as before.
    pub fn restart(&mut self, name: &str) -> Result<()> {
        let settings = self.nodes.remove(name).map(|node| node.settings).unwrap_or_default();
        self.start(name, &Vec::from_iter(settings.iter().map(String::as_str)))
    }

    pub fn signal(&self, node: &str, signal: i32) -> Result<()> {
        self.node(node).map(|node| node.process.signal(signal))
    }

    /// An error, with the end of its log, if the node has exited.
    pub fn check_alive(&mut self, name: &str) -> Result<()> {
        let exit = self.nodes.get_mut(name).map(|node| node.process.0.try_wait()).transpose()?;
        let Some(exit) = exit.flatten() else { return Ok(()) };
        let log = fs::read_to_string(self.path(&format!("{name}-node.log")))?;
        bail!(
            "node `{name}` ended with {exit}: {}",
            &log[log.ceil_char_boundary(log.len().saturating_sub(600))..]
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Leaves the folders and logs behind, and says where.
    pub fn keep_folder(&mut self) -> &Path {
        self.folder.disable_cleanup(true);
        self.folder.path()
    }

    fn start(&mut self, name: &str, settings: &[&str]) -> Result<()> {
        let host = self.places.get(name).map_or("127.0.0.1", |(_, address)| address);
        let listen = format!("/ip4/{host}/tcp/0");
        let mut arguments = vec!["node", "--listen", &listen];
        arguments.extend(settings.iter().flat_map(|setting| ["--set", setting]));
        let (process, line) = self.until_first_line(name, &arguments)?;
        let url = line.strip_prefix("ready ").with_context(|| format!("`{name}` said `{line}`"))?;
        let portal = Portal::new(url, &self.run(name, &["token"])?);
        self.nodes.insert(
            name.into(),
            Node { process, portal, settings: settings.iter().map(|it| it.to_string()).collect() },
        );
        Ok(())
    }

    fn node(&self, name: &str) -> Result<&Node> {
        self.nodes.get(name).with_context(|| format!("no node `{name}` was started"))
    }

    pub fn pid(&self, node: &str) -> Result<u32> {
        Ok(self.node(node)?.process.0.id())
    }

    /// A new connection to a node's HTTP port.
    pub fn portal(&self, node: &str) -> Result<Portal> {
        Ok(self.node(node)?.portal.another())
    }

    /// A `freshet` command with a node's `--dir`.
    pub fn command(&self, node: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.freshet);
        if let Some((namespace, _)) = self.places.get(node) {
            command = Command::new("ip");
            command.args(["netns", "exec", namespace]).arg(&self.freshet);
        }
        command.args(arguments).arg("--dir").arg(self.folder.path().join(node));
        command.stdin(Stdio::null());
        command
    }

    /// Gives what the command printed. It is an error if it fails.
    pub fn run(&self, node: &str, arguments: &[&str]) -> Result<String> {
        process::output(&mut self.command(node, arguments))
    }

    /// Starts a command, and waits until it has printed a line.
    pub fn until_first_line(&self, node: &str, arguments: &[&str]) -> Result<(Running, String)> {
        let log = self.folder.path().join(format!("{node}-{}.log", arguments[0]));
        let mut command = self.command(node, arguments);
        command
            .stdout(Stdio::piped())
            .stderr(File::options().append(true).create(true).open(&log)?);
        let mut child = Running(process::spawn(&mut command)?);
        let first = BufReader::new(child.0.stdout.as_mut().context("no pipe")?).lines().next();
        match first {
            Some(line) => Ok((child, line?)),
            None => bail!("`freshet {}` failed: {}", arguments[0], fs::read_to_string(log)?.trim()),
        }
    }

    /// What `status --json` prints.
    pub fn status(&self, node: &str) -> Result<Value> {
        self.node(node)?.portal.get("status")
    }

    /// A stream's entry in a node's status, or null.
    pub fn stream(&self, node: &str, stream: &str) -> Result<Value> {
        let status = self.status(node)?;
        let mut streams = status["streams"].as_array().into_iter().flatten();
        Ok(streams.find(|it| it["name"] == stream).cloned().unwrap_or_default())
    }

    /// One of a stream's counts, such as `bytes_in`.
    pub fn count(&self, node: &str, stream: &str, count: &str) -> Result<u64> {
        Ok(self.stream(node, stream)?[count].as_u64().unwrap_or(0))
    }

    /// Writes lines to a file in the temporary folder, and gives its path.
    pub fn write(&self, name: &str, lines: impl Iterator<Item = String>) -> Result<String> {
        let path = self.folder.path().join(name).display().to_string();
        let mut file = BufWriter::new(File::create(&path)?);
        lines.into_iter().try_for_each(|line| writeln!(file, "{line}"))?;
        Ok(file.flush().map(|()| path)?)
    }
}

pub fn wait_for(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !done()? {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
