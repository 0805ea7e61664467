//! The parts of a checkpoint, state files, and the journals of queries and of the ledger.
#![no_main]

use freshet_federation::{EntityId, Record, frames, journal};
use freshet_store::checkpoint::{BinCopy, Cue, Manifest};
use freshet_store::journal::Journal;
use freshet_store::{tape, unseal, wire};
use std::path::Path;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&kind, body)) = input.split_first() else { return };
    let sealed = [b"FRST\x01\x00", &freshet_fuzz::checksum(body)[..], body].concat();
    let (path, file) = (Path::new("part"), |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        file
    });
    match kind % 7 {
        0 => drop(unseal::<Manifest>(&sealed, path).map(|it| it.oldest_round())),
        1 => drop(unseal::<Vec<BinCopy>>(&sealed, path)),
        2 => {
            for cue in unseal::<Vec<Cue>>(&sealed, path).unwrap_or_default() {
                if let Cue::Push { rows, .. } = cue {
                    drop(wire::batch(rows, &freshet_fuzz::table(3).columns));
                }
            }
        }
        3 => drop(unseal::<(EntityId, Vec<Record>)>(&sealed, path)),
        4 => drop(unseal::<Manifest>(body, path)),
        5 => {
            let tape = file(&[b"FRTP\x01\x00", &freshet_fuzz::frame(body)[..], body].concat());
            drop(tape::read(tape.path(), |entry| {
                frames::decode::<(u64, journal::Entry)>(entry)
                    .map(drop)
                    .map_err(|it| it.to_string())
            }));
        }
        _ => {
            let file = file(body);
            Journal::at(file.path()).read_from(0).unwrap().for_each(drop);
        }
    }
});
