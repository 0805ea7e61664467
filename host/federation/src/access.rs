//! Who may read and write a stream, besides its owner.

use crate::{Directory, EntityId, StreamId};
use freshet_model::Table;
use serde::{Deserialize, Serialize};

/// The nonce of the invitation by which a client joined. It stays when its key is replaced.
pub type ClientId = [u8; 16];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    /// Each with the only stored columns that it may read, unless it may read all, also later ones.
    pub readers: Vec<(EntityId, Option<Vec<usize>>)>,
    /// The owner's clients that may publish and close, and those that may add columns and drop it.
    pub publishers: Vec<ClientId>,
    pub alterers: Vec<ClientId>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Whether only those with a grant may read it.
pub fn is_restricted(table: &Table) -> bool {
    is_private(table)
        || table.options.get("access").is_some_and(|access| access.eq_ignore_ascii_case("granted"))
}

/// Whether it holds the rows of its owner's connector. Such a stream takes no name in the catalog.
pub fn is_private(table: &Table) -> bool {
    table.options.get("access").is_some_and(|access| access == "private")
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "entity `{entity}` may not read {what}\n  \
     fix: have its owner, `{owner}`, run GRANT SELECT{list} ON {stream} TO {entity}",
    what = column.as_ref().map_or(format!("stream `{stream}`"), |it| format!("the column `{it}` of stream `{stream}`")),
    list = column.as_ref().map(|it| format!(" ({it})")).unwrap_or_default()
)]
pub struct Denied {
    entity: String,
    owner: String,
    stream: String,
    column: Option<String>,
}

impl Directory {
    pub fn is_restricted(&self, stream: StreamId) -> bool {
        self.stream(stream).is_some_and(|stream| is_restricted(&stream.table))
    }

    /// The columns that an entity may read: `Some(None)` is all of them.
    fn readable(&self, entity: EntityId, stream: StreamId) -> Option<Option<&[usize]>> {
        if entity == stream.owner || !self.is_restricted(stream) {
            return Some(None);
        }
        let readers = &self.registration(stream)?.grants.readers;
        readers.iter().find(|it| it.0 == entity).map(|(_, columns)| columns.as_deref())
    }

    /// Only such an entity may relay a stream, since its children may want any column.
    pub fn may_read_all(&self, entity: EntityId, stream: StreamId) -> bool {
        self.readable(entity, stream) == Some(None)
    }

    /// Whether an entity may read these stored columns. With none, whether it may count the rows.
    pub fn check_read(
        &self,
        entity: EntityId,
        stream: StreamId,
        columns: &[usize],
    ) -> Result<(), Denied> {
        let lacking = match self.readable(entity, stream) {
            Some(None) => return Ok(()),
            Some(Some(granted)) => match columns.iter().find(|it| !granted.contains(it)) {
                None => return Ok(()),
                lacking => lacking,
            },
            None => None,
        };
        let name =
            |&column: &usize| Some(self.stream(stream)?.table.columns.get(column)?.name.clone());
        Err(Denied {
            entity: self.name_of(entity),
            owner: self.name_of(stream.owner),
            stream: self.name_of_stream(stream),
            column: lacking.and_then(name),
        })
    }
}
