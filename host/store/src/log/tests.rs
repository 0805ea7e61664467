use super::record::file_path;
use super::*;
use crate::Error;
use freshet_model::{Batch, DataType, Field, Segment, Values};
use std::fs;
use std::path::Path;

const UNLIMITED: Retention = Retention::of_bytes(u64::MAX);

/// Appends rows that hold their own offsets.
fn append(log: &mut StreamLog, rows: u64) {
    append_for(log, rows, &[], 0);
}

fn append_for(log: &mut StreamLog, rows: u64, receipts: &[Receipt], now: i64) {
    let offsets = log.extent().offsets.end..log.extent().offsets.end + rows;
    let values = Values::Int(offsets.clone().map(|offset| offset as i64).collect());
    let batch = Batch::new(rows as usize, vec![values.into()]);
    log.append(&Segment { watermark: offsets.end as i64, offsets, batch }, receipts, now).unwrap();
}

fn read(folder: &Path, offsets: Range<u64>) -> Result<Vec<i64>, Error> {
    let schema = [Field::new("n", DataType::BigInt)];
    let mut reader = LogReader::new(folder, &schema, &[0], offsets.start);
    let mut values = Vec::new();
    while reader.next_offset() < offsets.end {
        values.extend(reader.read()?.segment.batch.columns[0].ints());
    }
    Ok(values)
}

#[test]
fn any_kept_offset_can_be_read_and_older_ones_are_said_to_have_expired() {
    let scratch = tempfile::tempdir().unwrap();
    let mut log = StreamLog::open(scratch.path(), Retention::of_bytes(2000)).unwrap();
    (0..40).for_each(|_| append(&mut log, 5));
    log.close().unwrap();
    let kept = log.extent().offsets.clone();
    assert!(kept.start > 0 && kept.start < 150 && kept.end == 200, "{kept:?}");
    for from in kept.clone() {
        assert_eq!(read(scratch.path(), from..200).unwrap(), Vec::from_iter(from as i64..200));
    }
    assert!(
        matches!(read(scratch.path(), 3..200), Err(Error::Expired(gone)) if gone == (3..kept.start))
    );
    assert_eq!(
        StreamLog::open(scratch.path(), Retention::of_bytes(2000)).unwrap().extent(),
        log.extent()
    );
}

#[test]
fn an_append_torn_at_any_byte_is_cut_off() {
    // With no retention to speak of, the torn append is the first of its file.
    for (retention, last_file) in [(UNLIMITED, 0), (Retention::of_bytes(400), 3)] {
        let scratch = tempfile::tempdir().unwrap();
        let path = file_path(scratch.path(), last_file);
        let mut log = StreamLog::open(scratch.path(), retention).unwrap();
        append(&mut log, 3);
        let before = log.extent().clone();
        let intact = fs::read(&path).map_or(0, |bytes| bytes.len());
        append(&mut log, 1);
        let whole = fs::read(&path).unwrap();
        for length in intact..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            log = StreamLog::open(scratch.path(), retention).unwrap();
            assert_eq!((log.extent(), log.repaired_bytes()), (&before, (length - intact) as u64));
        }
        append(&mut log, 2);
        assert_eq!(read(scratch.path(), 0..5).unwrap(), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn damage_before_the_last_record_is_reported_and_left_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let path = file_path(scratch.path(), 0);
    let mut log = StreamLog::open(scratch.path(), UNLIMITED).unwrap();
    append(&mut log, 2);
    let first = fs::read(&path).unwrap().len();
    append(&mut log, 2);
    let whole = fs::read(&path).unwrap();
    for index in 0..first {
        let mut damaged = whole.clone();
        damaged[index] ^= 0x10;
        fs::write(&path, &damaged).unwrap();
        assert!(StreamLog::open(scratch.path(), UNLIMITED).is_err(), "byte {index}");
        assert!(read(scratch.path(), 0..4).is_err(), "byte {index}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn receipts_and_offsets_outlast_the_rows_that_age_takes() {
    let (scratch, retention) =
        (tempfile::tempdir().unwrap(), Retention { bytes: 1 << 30, age: 80 });
    let mut log = StreamLog::open(scratch.path(), retention).unwrap();
    for (publisher, now) in [(1, 0), (2, 50), (3, 100)] {
        append_for(&mut log, 5, &[Receipt { publisher: [publisher; 16], rows: 5 }], now);
    }
    assert_eq!(log.extent().offsets, 5..15);
    let rows = |log: &StreamLog| [1, 2, 3, 4].map(|publisher| log.rows_of(&[publisher; 16]));
    assert_eq!(rows(&StreamLog::open(scratch.path(), retention).unwrap()), [5, 5, 5, 0]);
    log.expire(1000).unwrap();
    let mut log = StreamLog::open(scratch.path(), retention).unwrap();
    assert_eq!(*log.extent(), Extent { offsets: 15..15, watermark: 15, closed: false });
    assert_eq!(rows(&log), [5, 5, 5, 0]);
    append_for(&mut log, 1, &[], 1000);
    assert_eq!(read(scratch.path(), 15..16).unwrap(), [15]);
}

#[test]
fn the_publisher_that_has_been_quiet_for_longest_is_forgotten() {
    let mut all = publishers::Publishers::default();
    let id = |number: usize| (number as u128).to_le_bytes();
    for number in (0..MOST_PUBLISHERS).chain([0, MOST_PUBLISHERS]) {
        all.note(Receipt { publisher: id(number), rows: 7 });
    }
    assert_eq!([0, 1, 2].map(|number| all.rows_of(&id(number))), [7, 0, 7]);
}

#[test]
fn a_sources_position_outlasts_restarts_and_the_rows_that_it_came_with() {
    let folder = tempfile::tempdir().unwrap();
    let open = || StreamLog::open(folder.path(), Retention { bytes: 1 << 20, age: 1000 }).unwrap();
    let one = |at: u64| {
        let batch = Batch::new(1, vec![Values::Int(vec![7]).into()]);
        Segment { offsets: at..at + 1, batch, watermark: 0 }
    };
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 - 10_000_000;
    open().append_from(&one(0), b"first", now).unwrap();
    assert_eq!(open().position(), b"first");
    open().keep_position(b"no rows").unwrap();
    assert_eq!(open().position(), b"no rows");
    open().append_from(&one(1), b"second", now).unwrap();
    assert_eq!(open().position(), b"second");
    open().expire(i64::MAX).unwrap();
    assert_eq!((open().extent().offsets.clone(), open().position()), (2..2, &b"second"[..]));
}
