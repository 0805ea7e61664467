//! A member's folder: how it is made, and what it holds.

use crate::backup::BACKUP;
use crate::{now, peers, random, visitor};
use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use freshet_federation::internal::Charter;
use freshet_federation::{
    Directory, EntityId, EntityKey, Invitation, Record, Role, StreamId, check_name,
};
use freshet_store::{Folder, FolderLock};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

const ENTITY_KEY: &str = "entity.key";
/// In place of the key, in a processor's folder.
const ENTITY_ID: &str = "entity.id";
/// The same in a client's.
const CLIENT_OF: &str = "client.of";
const CHARTER: &str = "charter";
const DRAINED: &str = "drained";
const ENTITY_DRAINED: &str = "entity.drained";
const NODE_KEY: &str = "node.key";
/// While the key is being replaced.
const NEXT_KEY: &str = "node.key.next";
const HTTP_TOKEN: &str = "http.token";
const HTTP_URL: &str = "http.url";
const URL_BYTES: usize = 64;
/// Written last, so a folder that has it is complete.
const DIRECTORY: &str = "directory";
/// What a backup has, besides the directory and the logs.
pub(crate) const LASTING_FILES: &[&str] =
    &[ENTITY_KEY, DRAINED, ENTITY_DRAINED, crate::options::FILE, crate::tables::FILE];
pub(crate) const LASTING_FOLDERS: &[&str] = &["functions", "ledger", crate::secrets::FOLDER];
const PAUSE: Duration = Duration::from_millis(20);
/// What a command allows a node that a script started just before it.
const TIME_TO_LOCK: Duration = Duration::from_millis(500);
const TIME_TO_START: Duration = Duration::from_secs(30);

/// A new node there would overwrite its key.
fn refuse_backup(path: &Path) -> Result<()> {
    ensure!(
        !path.join(BACKUP).is_file() || path.join(DIRECTORY).exists(),
        "{0}: this is a backup\n  fix: make a node's folder of it with `freshet restore {0} --dir NEW`",
        path.display()
    );
    Ok(())
}
/// Who a node is.
pub(crate) struct Identity {
    pub entity: EntityId,
    /// The entity's secret, which only its first node holds.
    pub key: Option<EntityKey>,
    pub node_seed: [u8; 32],
}

#[derive(Clone, Debug)]
pub struct Home {
    folder: Folder,
}

impl Home {
    /// Creates a federation, and the folder of its first entity.
    pub fn init(path: &Path, name: &str) -> Result<Self> {
        Self::create(path, name, None, |identity| {
            let key = identity.key.as_ref().context("a founder needs a key")?;
            Ok(Directory::found(key, name, now()))
        })
    }

    /// Redeems an invitation at the node that gave it, and creates the new member's folder.
    pub fn join(path: &Path, name: &str, token: &str) -> Result<Self> {
        let invitation = Invitation::from_token(token)?;
        let file = if invitation.role == Role::Client { CLIENT_OF } else { ENTITY_ID };
        let employer = invitation.role.is_internal().then_some((file, invitation.inviter));
        Self::create(path, name, employer, |me| peers::apply(me, &invitation, token, name))
    }

    /// A folder that [`Self::init`] or [`Self::join`] made.
    pub fn open(path: &Path) -> Result<Self> {
        refuse_backup(path)?;
        if !path.join(DIRECTORY).try_exists().with_context(|| path.display().to_string())? {
            let path = path.display();
            bail!(
                "{path}: this is not a node's folder\n  fix: name the right one with --dir, or make \
                 it with `freshet init --dir {path} --name NAME` or `freshet join`"
            );
        }
        Ok(Self { folder: Folder::at(path) })
    }

    pub(crate) fn at(path: &Path) -> Self {
        Self { folder: Folder::at(path) }
    }

    /// Writes the keys before `enter` runs, so that a bad folder does not cost an invitation.
    /// `employer` is the entity whose processor or client it is to be, and the file that says so.
    fn create(
        path: &Path,
        name: &str,
        employer: Option<(&str, EntityId)>,
        enter: impl FnOnce(&Identity) -> Result<Directory>,
    ) -> Result<Self> {
        check_name(name)?;
        refuse_backup(path)?;
        if Self::open(path).is_ok() {
            bail!(
                "{}: this is a node's folder already\n  fix: choose another --dir",
                path.display()
            );
        }
        let (home, existed) = (Self { folder: Folder::at(path) }, path.exists());
        home.folder.create()?;
        let _held = home.lock()?;
        [ENTITY_ID, CLIENT_OF].iter().try_for_each(|name| home.folder.remove(name))?;
        match employer {
            Some((file, entity)) => home.folder.save(file, &entity)?,
            None => home.folder.save(ENTITY_KEY, &random::<32>())?,
        }
        home.make_node_secrets()?;
        let directory = enter(&home.identity()?).inspect_err(|_| home.abandon(existed))?;
        home.save_directory(&directory)?;
        Ok(home)
    }

    /// Tidies up after a refusal. What stays if this fails does no harm.
    fn abandon(&self, keep_folder: bool) {
        for name in [ENTITY_KEY, ENTITY_ID, CLIENT_OF, NODE_KEY, HTTP_TOKEN, HTTP_URL, Folder::LOCK]
        {
            let _ = self.folder.remove(name);
        }
        if !keep_folder {
            let _ = std::fs::remove_dir(self.path());
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn make_node_secrets(&self) -> Result<()> {
        self.folder.save(NODE_KEY, &random::<32>())?;
        if self.is_client() { Ok(()) } else { self.replace_token() }
    }

    pub fn is_client(&self) -> bool {
        self.path().join(CLIENT_OF).exists()
    }

    pub(crate) fn refuse_client(&self) -> Result<()> {
        ensure!(
            !self.is_client(),
            "{}: this is a client's folder, which has no node and no token\n  \
             fix: use it with `freshet sql`, `attach` or `publish`",
            self.path().display()
        );
        Ok(())
    }

    /// A node that is running takes only the new one from then on.
    pub fn replace_token(&self) -> Result<()> {
        self.refuse_client()?;
        Ok(self.folder.write(HTTP_TOKEN, URL_SAFE_NO_PAD.encode(random::<32>()).as_bytes())?)
    }

    /// Gives the node or client a new key. A node that is running restarts itself with it.
    pub fn replace_key(&self) -> Result<()> {
        self.ask_for_key()?;
        if !self.folder.is_locked()? {
            let _held = self.lock()?;
            return self.take_next_key();
        }
        let began = Instant::now();
        while self.next_key_since().is_some() {
            ensure!(
                began.elapsed() < 2 * TIME_TO_START,
                "{}: the node still has its old key\n  fix: see its log, and run this again",
                self.path().display()
            );
            sleep(PAUSE);
        }
        self.url().map(drop)
    }

    /// The same, with no waiting, for a node that is running.
    pub(crate) fn ask_for_key(&self) -> Result<()> {
        // One that is there already may have been certified, by an attempt whose answer was lost.
        let next: [u8; 32] = self.folder.load(NEXT_KEY)?.unwrap_or_else(random);
        Ok(self.folder.save(NEXT_KEY, &next)?)
    }

    /// When a new key was last asked for, if one waits.
    pub(crate) fn next_key_since(&self) -> Option<std::time::SystemTime> {
        self.path().join(NEXT_KEY).metadata().and_then(|it| it.modified()).ok()
    }

    /// A first node certifies its new key itself, when it starts.
    pub(crate) fn take_next_key(&self) -> Result<()> {
        let Some(next) = self.folder.load::<[u8; 32]>(NEXT_KEY)? else { return Ok(()) };
        let identity = self.identity()?;
        if identity.key.is_none() && identity.node_seed != next {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let replaced = runtime.block_on(visitor::rekey(self, &identity.node_seed, &next));
            replaced.context("the entity has not certified the new key")?;
        }
        self.folder.save(NODE_KEY, &next)?;
        Ok(self.folder.remove(NEXT_KEY)?)
    }

    /// The bearer token for the node's HTTP port.
    pub fn token(&self) -> Result<String> {
        self.refuse_client()?;
        let token = self.text(HTTP_TOKEN)?.filter(|token| !token.is_empty());
        token.with_context(|| self.lost(HTTP_TOKEN))
    }

    /// An address that opens the running node's console with no further question. The token is in
    /// the fragment, which a browser sends to nobody.
    pub fn console_url(&self) -> Result<String> {
        let token = self.token()?;
        Ok(format!("{}/#token={token}", self.url()?))
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.folder.read(name)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    fn lost(&self, name: &str) -> String {
        let path = self.path().join(name);
        format!("{}: the file is missing or empty\n  fix: restore it from a backup", path.display())
    }

    fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.folder.load(name)?.with_context(|| self.lost(name))
    }

    pub(crate) fn identity(&self) -> Result<Identity> {
        let node_seed = self.load(NODE_KEY)?;
        if let Some(entity) = self.employer_id()? {
            return Ok(Identity { entity, key: None, node_seed });
        }
        let key = self.entity_key()?;
        Ok(Identity { entity: key.id(), key: Some(key), node_seed })
    }

    pub(crate) fn entity_key(&self) -> Result<EntityKey> {
        Ok(EntityKey::from_seed(&self.load(ENTITY_KEY)?))
    }

    fn employer_id(&self) -> Result<Option<EntityId>> {
        Ok(self.folder.load(if self.is_client() { CLIENT_OF } else { ENTITY_ID })?)
    }

    /// For a processor's or client's folder, the name of its entity.
    pub fn employer(&self) -> Result<Option<String>> {
        let (entity, directory) = (self.employer_id()?, self.directory()?);
        Ok(entity.map(|entity| directory.name_of(entity)))
    }

    pub(crate) fn charter(&self) -> Result<Option<Charter>> {
        Ok(self.folder.load(CHARTER)?)
    }

    pub(crate) fn save_charter(&self, charter: &Charter) -> Result<()> {
        self.save_entity_drained(charter.is_drained)?;
        Ok(self.folder.save(CHARTER, charter)?)
    }

    /// The processors that are to get no work.
    pub(crate) fn drained(&self) -> Result<BTreeSet<String>> {
        Ok(self.folder.load(DRAINED)?.unwrap_or_default())
    }

    pub(crate) fn save_drained(&self, processors: &BTreeSet<String>) -> Result<()> {
        Ok(self.folder.save(DRAINED, processors)?)
    }

    pub(crate) fn is_entity_drained(&self) -> Result<bool> {
        Ok(self.folder.load(ENTITY_DRAINED)?.unwrap_or(false))
    }

    pub(crate) fn save_entity_drained(&self, is_drained: bool) -> Result<()> {
        Ok(self.folder.save(ENTITY_DRAINED, &is_drained)?)
    }

    /// The journals of the queries that the node was asked for.
    pub(crate) fn queries(&self) -> Folder {
        Folder::at(self.path().join("queries"))
    }

    pub(crate) fn checkpoints(&self) -> Folder {
        Folder::at(self.path().join("checkpoints"))
    }

    pub(crate) fn directory(&self) -> Result<Directory> {
        let (founder, records): (EntityId, Vec<Record>) = self.load(DIRECTORY)?;
        let mut directory = Directory::new(founder);
        directory.merge(records);
        Ok(directory)
    }

    pub(crate) fn save_directory(&self, directory: &Directory) -> Result<()> {
        let records: Vec<_> = directory.records().collect();
        Ok(self.folder.save(DIRECTORY, &(directory.founder(), records))?)
    }

    pub(crate) fn log_folder(&self, stream: StreamId) -> PathBuf {
        self.path().join("streams").join(stream.to_string())
    }

    /// Takes the folder for one node. A command that looks for the node holds the lock for an
    /// instant, hence the several tries.
    pub(crate) fn lock(&self) -> Result<FolderLock> {
        for _ in 0..25 {
            if let Some(held) = self.folder.lock()? {
                self.withdraw()?;
                return Ok(held);
            }
            sleep(PAUSE);
        }
        bail!(
            "{}: another node is running in this folder\n  fix: stop it, or choose another --dir",
            self.path().display()
        )
    }

    /// Has commands wait until the node announces itself again.
    pub(crate) fn withdraw(&self) -> Result<()> {
        self.announce("")
    }

    pub(crate) fn announce(&self, url: &str) -> Result<()> {
        // In place and of one length, so that a node can start on a full disk.
        Ok(self.folder.overwrite(HTTP_URL, format!("{url:\n<URL_BYTES$}").as_bytes())?)
    }

    /// Where the node listens, waiting for one that is starting. The lock is what says that it
    /// runs, so the token never goes to whatever has taken over a dead node's port.
    pub(crate) fn url(&self) -> Result<String> {
        let began = Instant::now();
        loop {
            let is_locked = self.folder.is_locked()?;
            if is_locked && let Some(url) = self.text(HTTP_URL)?.filter(|url| !url.is_empty()) {
                return Ok(url);
            }
            if began.elapsed() > if is_locked { TIME_TO_START } else { TIME_TO_LOCK } {
                break;
            }
            sleep(PAUSE);
        }
        let path = self.path().display();
        bail!("{path}: the node is not running\n  fix: start it with `freshet node --dir {path}`")
    }
}
