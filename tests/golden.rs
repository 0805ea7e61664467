//! Bytes that earlier versions wrote must stay readable, and a format must not change by accident.
//! A change of format takes a new version and a new file in `tests/golden`, beside the old one.

use crate::support::repository;
use freshet_federation::frames::{self, *};
use freshet_federation::interest::{Interest, packing};
use freshet_federation::internal::{Charter, ShelfRequest, *};
use freshet_federation::queries::{CheckpointId, *};
use freshet_federation::{Grants, Lead, *};
use freshet_model::results::{LateRows, Progress};
use freshet_model::table::EventTime;
use freshet_model::{Batch, Bitmap, Change, Column, DataType, Expr, Field, Segment, Table, Values};
use freshet_store::log::{LogReader, Receipt, Retention, StreamLog};
use freshet_store::{Folder, wire};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use std::fs;

/// Checks today's bytes against the file's, and gives the file's.
#[track_caller]
pub fn golden(name: &str, written: &[u8]) -> Vec<u8> {
    let path = repository().join("tests/golden").join(name);
    let Ok(kept) = fs::read(&path) else {
        fs::write(&path, written).unwrap();
        panic!("{name} was missing, and has been written; commit it");
    };
    assert!(kept == written, "the format of {name} has changed");
    kept
}

/// A column of every layout.
fn rows() -> (Vec<Field>, Batch) {
    let bits = Bitmap::from_fn(2, |row| row == 0);
    let items = Box::new(Values::Struct(vec![Values::Bool(bits.clone()).into()]).into());
    let item = DataType::Row(vec![Field::new("flag", DataType::Boolean)]);
    let columns = [
        (DataType::Timestamp(3), Values::Int(vec![-1000, 1 << 40])),
        (DataType::Double, Values::Float(vec![0.5, f64::INFINITY])),
        (DataType::Decimal { precision: 30, scale: 2 }, Values::Decimal(vec![-1, 1 << 80])),
        (DataType::String, Values::Bytes(["é", ""].into_iter().collect())),
        (DataType::Array(Box::new(item)), Values::List { offsets: vec![0, 2, 2], items }),
    ];
    let named = columns.into_iter().zip(0..).map(|((kind, values), index)| {
        (
            Field::new(format!("c{index}"), kind),
            Column::new(values, (index == 3).then(|| bits.clone())),
        )
    });
    let (schema, columns) = named.unzip();
    (schema, Batch { met: Some(vec![i64::MIN, 7]), ..Batch::new(2, columns) })
}

fn key() -> EntityKey {
    EntityKey::from_seed(&[1; 32])
}

fn presence() -> Presence {
    Presence { node: [2; 32], addresses: vec!["/ip4/127.0.0.1/tcp/7400".to_owned()] }
}

/// The records of a founder with a stream and a processor.
fn directory() -> Directory {
    let value = Expr::column(0, DataType::Timestamp(3));
    let event_time =
        Some(EventTime { column: "c0".to_owned(), value, delay: 5, idle_timeout: None });
    let table = Table { event_time, ..Table::new("t", rows().0) };
    let stream =
        Registration { nonce: [3; 16], table, at: 9, grants: Default::default(), restored: None };
    let mut directory = Directory::found(&key(), "a", 8);
    let elsewhere = Presence { node: [5; 32], ..presence() };
    let processor = Enrolment { name: "p".to_owned(), presence: elsewhere, invitation: [6; 16] };
    let facts =
        [Fact::Presence(presence()), Fact::Registration(stream.into()), Fact::Enrolment(processor)];
    directory.merge(facts.iter().map(|fact| directory.state(&key(), fact)).collect());
    directory
}

#[test]
fn batch() {
    let (schema, batch) = rows();
    let changes = Some(vec![Change::UpdateBefore, Change::Delete]);
    let batch = Batch { changes, positions: Some(vec![4, 6]), ..batch };
    let mut bytes = Vec::new();
    wire::put_batch(&mut bytes, &batch);
    assert_eq!(wire::batch(&golden("batch-1.bin", &bytes), &schema), Ok(batch));
}

#[test]
fn stream_log() {
    let (scratch, (schema, batch)) = (tempfile::tempdir().unwrap(), rows());
    let segment = Segment { offsets: 0..2, batch, watermark: 7 };
    let (file, retention) =
        (scratch.path().join("00000000000000000000.log"), Retention::of_bytes(1 << 20));
    let open = || StreamLog::open(scratch.path(), retention).unwrap();
    let read =
        |from| LogReader::new(scratch.path(), &schema, &[0, 1, 2, 3, 4], from).read().unwrap();
    let receipt = Receipt { publisher: [4; 16], rows: 5 };
    open().append_from(&segment, b"position", 99).unwrap();
    golden("log-3.bin", &fs::read(&file).unwrap());
    assert_eq!((read(0).segment, open().position()), (segment.clone(), &b"position"[..]));

    fs::copy(repository().join("tests/golden/log-2.bin"), &file).unwrap();
    assert_eq!(
        (read(0).segment, read(0).stored_at, open().rows_of(&[4; 16])),
        (segment.clone(), 99, 5)
    );

    // One of version 1 is read as it is, and goes on in a new file.
    fs::copy(repository().join("tests/golden/log-1.bin"), &file).unwrap();
    let next = Segment { offsets: 2..4, ..segment.clone() };
    open().append(&next, &[receipt], 100).unwrap();
    assert_eq!([read(0).segment, read(2).segment], [segment, next]);
    golden("log-summary-1.bin", &fs::read(scratch.path().join("summary")).unwrap());
    assert_eq!(open().extent().offsets, 0..4);
}

#[test]
fn records_of_trust_and_succession() {
    let mut known = directory();
    let (own, other) = (key().id(), EntityKey::from_seed(&[2; 32]).id());
    let mut stream = known.registration(known.streams()[0].id).unwrap().clone();
    stream.grants = Grants {
        readers: vec![(other, Some(vec![1]))],
        publishers: vec![[7; 16]],
        alterers: vec![],
    };
    stream.restored = Some(11);
    let facts = [
        Fact::Removal(other),
        Fact::Client(Enrolment { name: "c".to_owned(), presence: presence(), invitation: [7; 16] }),
        Fact::Dismissal([5; 32]),
        Fact::Lead(Lead { entity: own, term: 10 }),
        Fact::Restoration(11),
        Fact::Registration(stream.clone().into()),
    ];
    let records = Vec::from_iter(facts.iter().map(|fact| known.state(&key(), fact)));
    known.merge(frames::decode(&golden("trust-1.bin", &frames::encode(&records))).unwrap().0);
    let member = known.member(own).unwrap();
    assert_eq!((member.term, member.processors.len(), member.clients.len()), (10, 0, 1));
    assert_eq!(known.registration(known.streams()[0].id), Some(&stream));
    let shelf = |request| Request::Internal(Internal::Shelf("s".into(), request));
    let http = HttpRequest { method: "GET".into(), target: "/".into(), content_type: None };
    let requests = vec![
        Request::Client(http),
        Request::Introduce,
        Request::Rekey([1; 32], vec![2]),
        Request::Internal(Internal::Adopt),
        shelf(ShelfRequest::Put("p".into())),
        shelf(ShelfRequest::Get("g".into())),
        shelf(ShelfRequest::Prune { round: 3, oldest: 2 }),
        shelf(ShelfRequest::Clear),
    ];
    messages("trust-requests", requests);
}

#[test]
fn checkpoint() {
    use freshet_store::checkpoint::{BinCopy, Cue, LaneEntry, Manifest, Position};
    let sources = vec![Position { offset: 3, watermark: -4, ended: true, first_row: Some(1) }];
    let lanes = vec![LaneEntry { operator: 5, lane: 1, since: Some(2) }];
    let manifest = Manifest { round: 7, plan: [1; 32], component: [2; 32], sources, lanes };
    let bins = vec![BinCopy { bin: 200, is_change: true, state: &[1, 2] }];
    let script = vec![
        Cue::Watermark { input: 1, watermark: 2, now: 3 },
        Cue::Tick { now: 4 },
        Cue::Load(200),
        Cue::Push { input: 0, rows: &[5], now: 6 },
    ];
    let parts = (manifest, bins, script);
    let kept = golden("checkpoint-1.bin", &freshet_store::seal(&parts));
    assert_eq!(parts, freshet_store::unseal(&kept, "checkpoint".as_ref()).unwrap());
}

#[test]
fn state_file_with_directory_records() {
    let (scratch, written) = (tempfile::tempdir().unwrap(), directory());
    let folder = Folder::at(scratch.path());
    folder.save("directory", &(written.founder(), Vec::from_iter(written.records()))).unwrap();
    golden("directory-1.bin", &folder.read("directory").unwrap().unwrap());
    let (founder, records) = folder.load("directory").unwrap().unwrap();
    let mut read = Directory::new(founder);
    read.merge(records);
    assert_eq!(read.member_named("a").unwrap().presence, Some(presence()));
    assert_eq!(read.member_named("a").unwrap().node_with([5; 32]), Some("p"));
    assert_eq!(read.stream_named("t").unwrap().table.columns, rows().0);
}

#[test]
fn invitation() {
    let (founder, inviter, nonce) = (key().id(), key().id(), [4; 16]);
    let invitation = Invitation {
        founder,
        inviter,
        presence: presence(),
        nonce,
        expires: 5,
        role: Role::Administrator,
    };
    let token = invitation.to_token(&key(), &directory()).unwrap();
    let kept = String::from_utf8(golden("invitation-1.txt", token.as_bytes())).unwrap();
    assert_eq!(Invitation::from_token(&kept), Ok(invitation));
}

#[test]
fn packed_segment() {
    let (schema, batch) = rows();
    let (table, mut bytes) = (Table::new("t", schema), Vec::new());
    let batch = Batch { positions: Some(vec![4, 6]), ..batch };
    let (segment, all) =
        (Segment { offsets: 3..9, batch, watermark: 7 }, Interest::everything(&table));
    packing::pack(&mut bytes, &segment, &all);
    assert_eq!(packing::unpack(&golden("packed-1.bin", &bytes), &all, &table), Ok(segment));
}

fn messages<T: Serialize + DeserializeOwned + PartialEq + Debug>(name: &str, messages: T) {
    let kept = golden(&format!("{name}-1.bin"), &frames::encode(&messages));
    assert_eq!(frames::decode::<T>(&kept).unwrap(), (messages, &[][..]));
}

#[test]
fn messages_that_inspect_a_query() {
    let stream = directory().streams()[0].id;
    let measure =
        Measure { next_offset: 9, watermark: -1, closed: true, row_bytes: 40, stored_at: Some(7) };
    let notices = [Notice::Measured(measure), Notice::Inspected(vec![Given { rows: 5, late: 2 }])];
    messages(
        "inspection",
        ([Order::Measure(stream), Order::Inspect(3)], notices, Internal::Count(vec![4])),
    );
}

#[test]
fn link_messages() {
    let (directory, text) = (directory(), || "x".to_owned());
    let (id, stream) = (key().id(), directory.streams()[0].id);
    let records = directory.credentials(id, [5; 32]);
    let terms: [Answer<_>; 2] = [Ok(Terms { version: 1, features: 0 }), Err(text())];
    messages("handshake", (Hello::new(id, id, records.clone()), terms));

    messages(
        "requests",
        [
            Request::Join(Application {
                token: text(),
                name: text(),
                presence: records[1].clone(),
            }),
            Request::Gossip,
            Request::Feed(FeedRequest {
                stream,
                interest: Interest::range(&[0], 3, -1..=7),
                offset: 300,
                since: Some(-1),
                direct: true,
            }),
            Request::Queries,
            Request::Ledger,
            Request::Enrol(ProcessorApplication { token: text(), name: text() }),
            Request::Internal(Internal::Leave),
        ],
    );
    let (digest, have) =
        (Gossip::Digest(directory.digest()), Gossip::Have(directory.fingerprints()));
    messages("gossip", [digest, Gossip::Same, have, Gossip::Records(records)]);
    let feed = [Feed::Segment, Feed::End, Feed::Failed(text()), Feed::Pulse(1), Feed::HandedOver];
    let starts = [FeedStart::Here, FeedStart::Redirect(presence())];
    messages("feed", (Located { offset: 300, warning: Some(text()) }, starts, feed));
    let roster = Roster { run: 1, revision: 2, delegates: [(stream, text())].into() };
    let point = Point { offset: 300, watermark: -1, ended: true, first_row: Some(2) };
    let holds =
        Holds { run: 1, revision: 2, gates: [(3, Hold::Here), (4, Hold::At(point))].into() };
    let traffic = Traffic {
        rows_in: 1,
        bytes_in: 2,
        rows_out: 3,
        bytes_out: 4,
        sent: [(id, 4)].into(),
        children: vec![id],
        parent: Some((5, id)),
    };
    messages(
        "internal",
        (
            [
                Internal::Session(vec![1]),
                Internal::Knock(presence().addresses),
                Internal::Brief(Brief {
                    roster,
                    holds,
                    noted: vec![(3, point)],
                    charter: Some(Charter {
                        options: vec![("k".into(), "v".into())],
                        is_drained: true,
                    }),
                }),
                Internal::Leave,
                Internal::Http(HttpRequest { method: text(), target: text(), content_type: None }),
            ],
            Tally { run: 1, streams: [(stream, traffic)].into(), passed: vec![(3, point)] },
            HttpAnswer { status: 200, content_type: Some(text()) },
        ),
    );
    messages(
        "reports",
        [
            Report::Rows,
            Report::Progress(Progress { offsets: vec![1, 2], watermark: 3 }),
            Report::Warning(text()),
            Report::Late(LateRows { rows: 1, delay_to_keep: 2 }),
            Report::Failed(text()),
            Report::Cancelled,
            Report::Finished,
        ],
    );
    session(stream, point);
}

fn session(stream: StreamId, point: Point) {
    let text = || "x".to_owned();
    let (origin, standing) =
        (Origin { stream, offset: 1, since: Some(-2) }, Standing { why: text(), by_hand: true });
    let request = QueryRequest {
        name: text(),
        client: text(),
        sql: text(),
        plan: text(),
        origins: vec![origin],
        allowed: Some(vec![stream.owner]),
        standing: standing.clone(),
        replay: Some(Replay { from: vec![origin], until: vec![point] }),
        resume: Some(CheckpointId { run: 8, round: 9 }),
    };
    query_journal(request.clone(), point);
    let starts = [Start::Now, Start::Oldest, Start::Time(-1), Start::Offset(2)];
    let orders = [
        Order::Start(request.into()),
        Order::Credit(300),
        Order::Hold { round: 1, at: Some(vec![point]) },
        Order::Release,
        Order::Retain(5),
        Order::Discard(6),
        Order::Stop,
        Order::Settle { run: 2, standing: standing.clone() },
        Order::Recall { stream, from: 3, time: -4 },
        Order::Verdict(Ok(Some(stream.owner))),
        Order::Milestone,
        Order::Survey(stream),
    ];
    let progress = Progress { offsets: vec![2], watermark: 3 };
    let milestone = Some(Milestone {
        cut: vec![point],
        results: 4,
        late_rows: 5,
        checkpoint: Some(CheckpointId { run: 6, round: 7 }),
    });
    let notices = [
        Notice::Accepted { engine: text(), checkpoints: true },
        Notice::Refused(text()),
        Notice::Report,
        Notice::Marks(vec![(1, Mark { progress, milestone })]),
        Notice::Reached { round: 1, cut: Ok(vec![point]) },
        Notice::Located(Located { offset: 300, warning: None }),
        Notice::Done,
        Notice::Propose(Proposal { query: text(), to: Some(stream.owner), standing }),
        Notice::Lost(text()),
        Notice::Kept(Kept { offsets: 1..300, closed: true }),
    ];
    messages("session", (orders, starts.map(|start| Order::Locate(stream, start)), notices));
}

fn query_journal(request: QueryRequest, point: Point) {
    use freshet_federation::journal::{Base, Entry, Opening, Place, TableCopy};
    use freshet_store::tape::{self, Group, Tape};
    let (host, origins, standing) = (key().id(), request.origins.clone(), request.standing.clone());
    let checkpoint = request.resume.map(|id| (host, id));
    let entries = [
        Entry::Reset,
        Entry::Begin(Box::new(Opening {
            request,
            is_detached: true,
            client: Some([1; 16]),
            before: 2,
        })),
        Entry::Frame(3),
        Entry::Place(Place { host, engine: "x".to_owned(), standing }),
        Entry::Base(Base { cut: vec![point], origins, results: 4, late_rows: 5, checkpoint }),
        Entry::Late(LateRows { rows: 6, delay_to_keep: 7 }),
        Entry::Table(TableCopy { digest: 7, rows: Some(vec![(vec![8], 9)]) }),
        Entry::Ended(Report::Finished),
        Entry::Forgotten,
    ];
    let (file, mut group, mut read) =
        (tempfile::NamedTempFile::new().unwrap(), Group::default(), vec![]);
    entries.iter().for_each(|entry| group.add(&[&frames::encode(&(1_u64, entry))]));
    Tape::create(file.path().into()).unwrap().append(&group, false).unwrap();
    golden("queries-1.tape", &fs::read(&file).unwrap());
    let take = |entry: &[u8]| {
        read.push(frames::decode::<(u64, Entry)>(entry).unwrap().0.1);
        Ok(())
    };
    tape::read(file.path(), take).unwrap();
    assert_eq!(read, entries);
}

#[test]
fn engine_record() {
    let mut directory = directory();
    let record = directory.state(&key(), &Fact::Engine("sqlite".to_owned()));
    messages("engine", record.clone());
    directory.merge(vec![record]);
    assert_eq!(directory.engine_of(key().id()), Some("sqlite"));
}

#[test]
fn a_plan_of_version_1_is_read_and_written_unchanged() {
    let kept = fs::read_to_string(repository().join("tests/golden/plan-1.json")).unwrap();
    assert_eq!(freshet_model::Plan::from_json(&kept).unwrap().to_json(), kept.trim_end());
}
