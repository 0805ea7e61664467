//! A network namespace for each host, and one more with two bridges. Hosts on different bridges
//! lose each other's packets. Nothing here touches the machine's own network.

use crate::process;
use anyhow::{Context, Result};
use std::process::Command;

pub struct Lab {
    /// The hub's first.
    namespaces: Vec<String>,
}

fn ip(arguments: &str) -> Result<()> {
    let done = process::output(Command::new("ip").args(arguments.split(' ')));
    done.map(drop).with_context(|| format!("`ip {arguments}`, which needs root and iproute2"))
}

impl Lab {
    pub fn new() -> Result<Self> {
        let mut lab = Self { namespaces: Vec::new() };
        let hub = lab.add_namespace("hub")?;
        for bridge in ["main", "apart"] {
            ip(&format!("-n {hub} link add name br-{bridge} up type bridge"))?;
        }
        Ok(lab)
    }

    fn add_namespace(&mut self, name: &str) -> Result<String> {
        let namespace = format!("freshet-{}-{name}", std::process::id());
        ip(&format!("netns add {namespace}"))?;
        self.namespaces.push(namespace.clone());
        Ok(namespace)
    }

    /// Gives its namespace and address.
    pub fn add_host(&mut self, name: &str) -> Result<(String, String)> {
        let (namespace, hub) = (self.add_namespace(name)?, &self.namespaces[0]);
        let address = format!("198.18.0.{}", self.namespaces.len());
        ip(&format!(
            "-n {hub} link add name to-{name} up type veth peer name eth0 netns {namespace}"
        ))?;
        ip(&format!("-n {namespace} address add {address}/24 dev eth0"))?;
        for device in ["lo", "eth0"] {
            ip(&format!("-n {namespace} link set {device} up"))?;
        }
        self.set_apart(name, false).map(|()| (namespace, address))
    }

    /// Those that are apart reach only each other.
    pub fn set_apart(&self, name: &str, is_apart: bool) -> Result<()> {
        let bridge = if is_apart { "apart" } else { "main" };
        ip(&format!("-n {} link set to-{name} master br-{bridge}", self.namespaces[0]))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for namespace in &self.namespaces {
            ip(&format!("netns delete {namespace}")).unwrap_or_else(|why| eprintln!("{why:#}"));
        }
    }
}
