//! How an entity gets in: an administrator signs an invitation, and later trades it for an
//! admission. Only the inviter does so, which is why an invitation cannot be used twice.
//! A processor or a client gets in the same way, by an invitation from its own entity.

use crate::{
    Admission, Directory, Enrolment, EntityId, EntityKey, Fact, NodeId, Presence, Record, to_bytes,
};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use freshet_model::calendar::show_timestamp;
use freshet_model::names;
use serde::{Deserialize, Serialize};

const PURPOSE: &str = "freshet invitation 1";
/// A token is this word, its version, a dash and then base64.
const WORD: &str = "freshet";
const VERSION: &str = "1";
const MAX_NAME_CHARS: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    pub founder: EntityId,
    pub inviter: EntityId,
    /// The node to ask.
    pub presence: Presence,
    pub nonce: [u8; 16],
    pub expires: i64,
    pub role: Role,
}

/// What an invitation makes of its holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Entity,
    /// An entity that may invite others in turn.
    Administrator,
    /// A further node of the inviter's entity.
    Processor,
    /// A user of the inviter's entity, who runs no node.
    Client,
}

impl Role {
    /// Whether its holder becomes a part of the inviter's entity.
    pub fn is_internal(self) -> bool {
        matches!(self, Self::Processor | Self::Client)
    }
}

/// What a newcomer sends to its inviter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Application {
    pub token: String,
    pub name: String,
    /// The newcomer's certificate for the node key that it applies with.
    pub presence: Record,
}

/// What a new processor or client sends to its entity. The link proves its node key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessorApplication {
    pub token: String,
    pub name: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this is not an invitation\n  fix: pass the line that `freshet invite` printed")]
    NotAToken,
    #[error("the invitation is from another version of Freshet\n  fix: upgrade this program")]
    OtherVersion,
    #[error("the invitation is cut short or altered\n  fix: copy the whole line again")]
    Altered,
    #[error("the invitation is not this entity's\n  fix: ask for a new one")]
    OtherInviter,
    #[error("the invitation is for another kind of member\n  fix: ask for a new one, with --as")]
    OtherRole,
    #[error("the invitation expired at {} UTC\n  fix: ask for a new one", show_timestamp(*.0))]
    Expired(i64),
    #[error("the invitation was already used, by `{0}`\n  fix: ask for a new one; each works once")]
    Used(String),
    #[error("the name `{0}` is taken\n  fix: choose another --name; the invitation is still good")]
    NameTaken(String),
    #[error("`{0}` cannot be a name\n  fix: use 1 to {MAX_NAME_CHARS} letters, digits, `-` or `_`")]
    BadName(String),
    #[error("the application does not certify the node that sent it")]
    Uncertified,
    #[error("this node is a member already, as `{0}`")]
    Enrolled(String),
    #[error(
        "only administrators invite entities, and this entity is not one\n  \
         fix: ask the founder, `{0}`, for an invitation"
    )]
    NotAdministrator(String),
    #[error("only the founder, `{0}`, names administrators\n  fix: leave out --admin")]
    NotFounder(String),
}

/// Checks the name of an entity, a processor or a query.
pub fn check_name(name: &str) -> Result<(), Refusal> {
    let allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && name.chars().all(allowed);
    if fits { Ok(()) } else { Err(Refusal::BadName(name.to_owned())) }
}

impl Invitation {
    /// Reads a token, and checks its signature.
    pub fn from_token(token: &str) -> Result<Self, Refusal> {
        let parts = token.trim().strip_prefix(WORD).and_then(|rest| rest.split_once('-'));
        let text = match parts {
            Some((VERSION, text)) => text,
            Some((other, _)) if other.parse::<u32>().is_ok() => return Err(Refusal::OtherVersion),
            _ => return Err(Refusal::NotAToken),
        };
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| Refusal::Altered)?;
        let (invitation, signature): (Self, _) =
            postcard::take_from_bytes(&bytes).map_err(|_| Refusal::Altered)?;
        let signed = invitation.inviter.signed(PURPOSE, &to_bytes(&invitation), signature);
        if signed { Ok(invitation) } else { Err(Refusal::Altered) }
    }

    /// Signs the invitation, if the directory gives its inviter the right to.
    pub fn to_token(&self, key: &EntityKey, directory: &Directory) -> Result<String, Refusal> {
        let founder = directory.name_of(directory.founder());
        let is_administrator = directory.member(key.id()).is_some_and(|it| it.administrator);
        if !self.role.is_internal() && !is_administrator {
            return Err(Refusal::NotAdministrator(founder));
        }
        if self.role == Role::Administrator && key.id() != directory.founder() {
            return Err(Refusal::NotFounder(founder));
        }
        let mut bytes = to_bytes(self);
        bytes.extend(key.sign(PURPOSE, &bytes));
        Ok(format!("{WORD}{VERSION}-{}", URL_SAFE_NO_PAD.encode(bytes)))
    }

    /// Reads a token that the holder of `key` may still redeem.
    fn redeemable(
        token: &str,
        key: &EntityKey,
        directory: &Directory,
        now: i64,
    ) -> Result<Self, Refusal> {
        let invitation = Self::from_token(token)?;
        if invitation.inviter != key.id() {
            return Err(Refusal::OtherInviter);
        }
        if let Some(name) = directory.redeemer(invitation.nonce) {
            return Err(Refusal::Used(name));
        }
        if now > invitation.expires {
            return Err(Refusal::Expired(invitation.expires));
        }
        Ok(invitation)
    }
}

impl Application {
    /// The records that make the applicant a member. `key` is the inviter's, and `sender` the node
    /// that the application came from.
    pub fn admit(
        self,
        sender: NodeId,
        key: &EntityKey,
        directory: &Directory,
        now: i64,
    ) -> Result<Vec<Record>, Refusal> {
        let Invitation { role, nonce, .. } =
            Invitation::redeemable(&self.token, key, directory, now)?;
        let entity = self.presence.slot.author;
        let certified =
            matches!(self.presence.fact(), Some(Fact::Presence(it)) if it.node == sender);
        if role.is_internal() {
            return Err(Refusal::OtherRole);
        }
        if !(certified && self.presence.is_authentic()) {
            return Err(Refusal::Uncertified);
        }
        // A member could otherwise shed its removal, or its name, with a second admission.
        if let Some(known) = directory.member(entity).or_else(|| directory.former(entity)) {
            return Err(Refusal::Enrolled(known.name.clone()));
        }
        check_name(&self.name)?;
        if directory.member_named(&self.name).is_some() {
            return Err(Refusal::NameTaken(self.name));
        }
        let administrator = role == Role::Administrator;
        let admission =
            Admission { entity, name: self.name, administrator, invitation: nonce, at: now };
        Ok(vec![directory.state(key, &Fact::Admission(admission)), self.presence])
    }
}

impl ProcessorApplication {
    /// The record that makes `sender` a processor or client of the entity that holds `key`.
    pub fn admit(
        self,
        sender: NodeId,
        key: &EntityKey,
        directory: &Directory,
        now: i64,
    ) -> Result<Vec<Record>, Refusal> {
        let Invitation { role, nonce, .. } =
            Invitation::redeemable(&self.token, key, directory, now)?;
        let entity = directory.member(key.id()).ok_or(Refusal::OtherInviter)?;
        if !role.is_internal() {
            return Err(Refusal::OtherRole);
        }
        let client = entity.client_with(sender).map(|it| it.name.as_str());
        if let Some(name) = entity.node_with(sender).or(client) {
            return Err(Refusal::Enrolled(name.to_owned()));
        }
        check_name(&self.name)?;
        let clients = entity.clients.iter().map(|it| it.name.as_str());
        if names::find(&self.name, entity.nodes().map(|(name, _)| name).chain(clients)).is_ok() {
            return Err(Refusal::NameTaken(self.name));
        }
        let presence = Presence { node: sender, addresses: Vec::new() };
        let enrolment = Enrolment { name: self.name, presence, invitation: nonce };
        let fact = if role == Role::Client { Fact::Client } else { Fact::Enrolment };
        Ok(vec![directory.state(key, &fact(enrolment))])
    }
}
