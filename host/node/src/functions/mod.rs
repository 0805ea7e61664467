//! This entity's catalog of users' functions, and their components on its disk.
//!
//! Names belong to the entity. A plan names each function by its hash, so a running query keeps its
//! version, and that component stays here for as long as the query might need another host.

mod routes;
mod travel;

pub(crate) use routes::routes;
pub(crate) use travel::{objection, receive, send};

use crate::node::Node;
use crate::{Home, lock};
use anyhow::{Context, Result};
use freshet_entity::{UserCode, pack};
use freshet_model::plan::UserFunction;
use freshet_sql::Functions;
use freshet_store::Folder;
use std::sync::Mutex;

const FOLDER: &str = "functions";
const CATALOG: &str = "catalog";
const ENDING: &str = ".wasm.zst";

/// Its methods may wait for the disk or the compiler.
pub(crate) struct Catalog {
    folder: Folder,
    /// Held while the folder is changed.
    functions: Mutex<Functions>,
}

impl Catalog {
    pub fn open(home: &Home) -> Result<Self> {
        let folder = Folder::at(home.path().join(FOLDER));
        Ok(Self { functions: Mutex::new(folder.load(CATALOG)?.unwrap_or_default()), folder })
    }

    fn all(&self) -> Vec<UserFunction> {
        lock(&self.functions).all().to_vec()
    }

    fn create(&self, node: &Node, name: &str, file: Vec<u8>, replaces: bool) -> Result<()> {
        let file = pack(file)?;
        let code =
            UserCode::load(&format!("function `{name}`"), &file, &node.options.entity.functions)?;
        self.change(node, |functions| {
            let defined = functions.define(name, (code.hash(), code.signatures()), replaces);
            defined.map_err(anyhow::Error::msg)?;
            Ok(self.folder.write(&format!("{}{ENDING}", code.hash()), &file)?)
        })
    }

    fn change(&self, node: &Node, change: impl FnOnce(&mut Functions) -> Result<()>) -> Result<()> {
        node.key()?;
        let mut functions = lock(&self.functions);
        let mut changed = functions.clone();
        self.folder.create()?;
        change(&mut changed)?;
        self.folder.save(CATALOG, &changed)?;
        let before = std::mem::replace(&mut *functions, changed);
        self.sweep(node, &[before.all(), functions.all()].concat())
    }

    /// Removes the components that neither a query nor one of `kept` needs. A version that has
    /// just been replaced is among those, since a query may be on its way with it.
    fn sweep(&self, node: &Node, kept: &[UserFunction]) -> Result<()> {
        let queries = node.head()?.asked.all();
        for entry in self.folder.path().read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if let Some(hash) = name.strip_suffix(ENDING)
                && !kept.iter().any(|function| function.hash == hash)
                && !queries.iter().any(|it| it.is_running() && it.request.plan.contains(hash))
            {
                self.folder.remove(&name)?;
            }
        }
        Ok(())
    }

    /// The component of any version that is still kept, packed.
    fn file(&self, function: &UserFunction) -> Result<Vec<u8>> {
        let UserFunction { name, version, hash, .. } = function;
        let is_hash = blake3::Hash::from_hex(hash).is_ok();
        let file = is_hash.then(|| self.folder.read(&format!("{hash}{ENDING}"))).transpose()?;
        file.flatten().with_context(|| {
            format!(
                "this entity does not have version {version} of function `{name}`\n  \
                 fix: run CREATE FUNCTION here, and ask again"
            )
        })
    }

    fn load(&self, node: &Node, function: &UserFunction) -> Result<UserCode> {
        if let Some(code) = UserCode::find(&function.hash) {
            return Ok(code);
        }
        let name = format!("function `{}`", function.name);
        Ok(UserCode::load(&name, &self.file(function)?, &node.options.entity.functions)?)
    }
}
