//! Packs a release archive for this machine's target, with its checksum beside it.

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Only what git tracks of these is packed, so that nothing built in an example's folder is.
const CONTENTS: [&str; 6] =
    ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "docs", "examples", "packaging"];
/// Each shell, and the name under which it looks for a command's completions.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "freshet"), ("fish", "freshet.fish"), ("zsh", "_freshet")];

pub fn run(root: &Path, arguments: &[&str]) -> Result<()> {
    let binary = match arguments {
        [] => build(root)?,
        ["--binary", path] => fs::canonicalize(path).with_context(|| format!("--binary {path}"))?,
        _ => bail!("usage: cargo xtask dist [--binary PATH]"),
    };
    let name = format!("freshet-{}-{}", version(&binary)?, target()?);
    let dist = root.join("target/dist");
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    gather(root, &binary, &folder)?;
    let archive = pack(&dist, &name)?;
    fs::remove_dir_all(folder)?;
    println!("{}", archive.display());
    Ok(())
}

fn build(root: &Path) -> Result<PathBuf> {
    let folder = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--locked", "--bin", "freshet", "--target-dir"]).arg(&folder);
    // These describe xtask. Build scripts that watch them would run again, and much be rebuilt.
    for (key, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| key.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(key);
        }
    }
    output(cargo.current_dir(root))?;
    Ok(folder.join("release/freshet"))
}

fn version(binary: &Path) -> Result<String> {
    let said = output(Command::new(binary).arg("--version"))?;
    let version = said.trim().strip_prefix("freshet ");
    Ok(version.with_context(|| format!("{} is not freshet", binary.display()))?.to_owned())
}

fn target() -> Result<String> {
    Ok(output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned())
}

fn gather(root: &Path, binary: &Path, folder: &Path) -> Result<()> {
    let place = |file: &str| {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder)).map(|()| path)
    };
    fs::copy(binary, place("freshet")?)?;
    let tracked =
        output(Command::new("git").current_dir(root).args(["ls-files", "-z"]).args(CONTENTS))?;
    for file in tracked.split_terminator('\0') {
        fs::copy(root.join(file), place(file)?).with_context(|| format!("cannot copy {file}"))?;
    }
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(binary).args(["completions", shell]))?;
        fs::write(place(&format!("completions/{shell}/{file}"))?, script)?;
    }
    Ok(())
}

/// The archive carries neither the builder's user nor the builder's umask.
fn pack(dist: &Path, name: &str) -> Result<PathBuf> {
    let archive = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"]);
    output(tar.current_dir(dist).args(["-czf", &archive, name]))?;
    let checksum = output(Command::new("sha256sum").current_dir(dist).arg(&archive))?;
    fs::write(dist.join(format!("{archive}.sha256")), checksum)?;
    Ok(dist.join(archive))
}

/// What a program prints. Its messages go to the user.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ran = command.stderr(Stdio::inherit()).output();
    let ran = ran.with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} stopped with {}", ran.status);
    Ok(String::from_utf8(ran.stdout)?)
}
