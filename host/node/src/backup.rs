//! Copies an entity's first node while it runs, and makes a node's folder of such a copy.

use crate::home::{self, Home};
use crate::{now, random};
use anyhow::{Context, Result, bail, ensure};
use freshet_federation::{Directory, EntityId, Fact, Presence, Record, Registration, StreamId};
use freshet_store::Folder;
use freshet_store::log::Snapshot;
use std::path::Path;

/// In place of a node's `directory`, so that no node starts in a backup. It is written last.
pub(crate) const BACKUP: &str = "backup";
/// A stream may be dropped, or a function replaced, while it is being copied.
const ATTEMPTS: usize = 3;

/// What was copied.
pub struct Copied {
    pub entity: String,
    /// Each stream's name and rows.
    pub streams: Vec<(String, u64)>,
}

/// Each stream is copied as it stood when this was called.
pub fn backup(from: &Path, to: &Path) -> Result<Copied> {
    let home = Home::open(from)?;
    if let Some(entity) = home.employer()? {
        bail!(
            "{}: this is the folder of a processor or a client, which holds nothing that lasts\n  \
             fix: give --dir the folder of `{entity}`",
            from.display()
        );
    }
    let attempt = || {
        let directory = home.directory()?;
        let copied = copy(&home, &Home::at(to), &directory, |id| id)?;
        let records = Vec::from_iter(directory.records());
        Folder::at(to).save(BACKUP, &(directory.founder(), records))?;
        Ok(copied)
    };
    let mut outcome = into_new_folder(to, attempt)?;
    for _ in 1..ATTEMPTS {
        outcome = outcome.or_else(|_| into_new_folder(to, attempt).flatten());
    }
    outcome
}

/// The node gets a new key, and each stream a new id, so that nobody takes the rows that come next
/// for those that came after the backup.
pub fn restore(from: &Path, to: &Path) -> Result<Copied> {
    let (founder, records): (EntityId, Vec<Record>) =
        Folder::at(from).load(BACKUP)?.with_context(|| {
            format!(
                "{}: this is not a whole backup\n  fix: name a folder that `freshet backup` made",
                from.display()
            )
        })?;
    let mut directory = Directory::new(founder);
    directory.merge(records);
    let attempt = || {
        let (home, salt, mut restored) = (Home::at(to), random::<32>(), directory.clone());
        let renew = |old: StreamId| {
            let hash = blake3::keyed_hash(&salt, &old.nonce);
            StreamId { nonce: *hash.as_bytes().first_chunk().expect("a hash is longer"), ..old }
        };
        let copied = copy(&Home::at(from), &home, &directory, renew)?;
        home.make_node_secrets()?;
        let identity = home.identity()?;
        let (id, key) = (identity.entity, identity.key.context("the backup lacks its key")?);
        let at = now().max(directory.restored(id).map_or(0, |earlier| earlier + 1));
        restored.merge(vec![restored.state(&key, &Fact::Restoration(at))]);

        let own = directory.streams().iter().filter(|stream| stream.id.owner == id);
        let streams = own.filter_map(|stream| {
            let (old, nonce) = (directory.registration(stream.id)?.clone(), renew(stream.id).nonce);
            Some(Fact::Registration(Registration { nonce, restored: Some(at), ..old }.into()))
        });
        let member = directory.member(id).context("the backup's key is not a member's")?;
        let earlier = member.nodes().find(|(name, _)| *name == member.first);
        let addresses = earlier.map(|(_, it)| it.addresses.clone()).unwrap_or_default();
        let presence = Presence { node: freshet_net::public_key(&identity.node_seed), addresses };
        let facts = streams.chain([Fact::Presence(presence)]);
        restored.merge(facts.map(|fact| restored.state(&key, &fact)).collect());
        home.save_directory(&restored)?;
        Ok(copied)
    };
    into_new_folder(to, attempt).flatten()
}

/// The inner error is that of `fill`, and leaves the folder empty.
fn into_new_folder<T>(path: &Path, fill: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
    let folder = Folder::at(path);
    ensure!(
        path.read_dir().map_or(true, |mut entries| entries.next().is_none()),
        "{}: this folder is not empty\n  fix: name a new one",
        path.display()
    );
    folder.create_durably()?;
    Ok(fill().inspect_err(|_| {
        for path in folder.list().unwrap_or_default().iter().map(|name| path.join(name)) {
            drop(std::fs::remove_dir_all(&path).or_else(|_| std::fs::remove_file(&path)));
        }
    }))
}

fn copy(
    from: &Home,
    to: &Home,
    directory: &Directory,
    id_of: impl Fn(StreamId) -> StreamId,
) -> Result<Copied> {
    let (source, target) = (Folder::at(from.path()), Folder::at(to.path()));
    copy_files(&source, &target, home::LASTING_FILES.iter().copied())?;
    let entity = from.entity_key()?.id();
    let own = directory.streams().iter().filter(|stream| stream.id.owner == entity);
    let take = |stream: &freshet_federation::Stream| {
        Snapshot::take(Folder::at(from.log_folder(stream.id)))
    };
    let (snapshots, mut streams) =
        (own.clone().map(take).collect::<Result<Vec<_>, _>>()?, Vec::new());
    for name in home::LASTING_FOLDERS {
        let (source, target) =
            (Folder::at(from.path().join(name)), Folder::at(to.path().join(name)));
        let mut names = source.list()?;
        names.retain(|name| !name.ends_with(".new"));
        // What tells of other files comes before them.
        names.sort_by_key(|name| !(name.ends_with(".mark") || name == "catalog"));
        target.create_durably()?;
        copy_files(&source, &target, names.iter().map(String::as_str))?;
    }
    for (stream, snapshot) in own.zip(snapshots) {
        let offsets = snapshot.copy_to(&Folder::at(to.log_folder(id_of(stream.id))))?.offsets;
        streams.push((stream.table.name.clone(), offsets.end - offsets.start));
    }
    Ok(Copied { entity: directory.name_of(entity), streams })
}

fn copy_files<'a>(
    from: &Folder,
    to: &Folder,
    mut names: impl Iterator<Item = &'a str>,
) -> Result<()> {
    names
        .try_for_each(|name| Ok(from.read(name)?.map_or(Ok(()), |bytes| to.write(name, &bytes))?))
}
