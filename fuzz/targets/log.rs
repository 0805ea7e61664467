//! A stream's log, as a crash or a bad disk may leave it. One that opens must open the same again.
#![no_main]

use freshet_store::log::{LogReader, Retention, StreamLog};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choices, picked, bytes @ ..] = input else { return };
    // Pieces become sound records or stay as they are, in turn by the bits of the first byte.
    let mut file = b"FRLG\x02\x00".to_vec();
    for (place, piece) in bytes.split(|&byte| byte == 0xfe).enumerate() {
        let is_sound = choices >> (place % 8) & 1 == 1;
        file.extend(if is_sound { freshet_fuzz::frame(piece) } else { piece.to_vec() });
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(format!("{:020}.log", 0)), file).unwrap();
    let mut reader = LogReader::new(folder.path(), &freshet_fuzz::table(*picked).columns, &[0], 0);
    while reader.read().is_ok() {}
    let open = || StreamLog::open(folder.path(), Retention::of_bytes(1 << 20));
    if let Ok(log) = open() {
        let again = open().unwrap();
        assert_eq!((again.extent(), again.repaired_bytes()), (log.extent(), 0));
    }
});
