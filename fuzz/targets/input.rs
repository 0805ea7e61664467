//! CSV and JSON Lines, with a declared schema and with an inferred one.
#![no_main]

use freshet_formats::{Input, ReadSettings};
use freshet_model::Zone;
use std::io::Cursor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choices, picked, text @ ..] = input else { return };
    let (name, family) =
        [("-", "csv"), ("t.csv", "csv"), ("t.jsonl", "json")][*choices as usize % 3];
    let mut input = Input::from_reader(name, Box::new(Cursor::new(text.to_vec())));
    let mut table = freshet_fuzz::table(*picked);
    if choices & 0x80 != 0 {
        table.options.insert(format!("{family}.ignore-parse-errors"), "true".into());
    }
    if choices & 0x40 != 0 {
        let Ok(columns) = input.infer_schema(&table.options) else { return };
        table.columns = columns;
    }
    let settings = ReadSettings { batch_rows: 7, threads: 1, zone: Zone::default() };
    let all = Vec::from_iter(0..table.columns.len());
    let Ok(mut reader) = input.read(&table, &all, &settings) else { return };
    while let Ok(Some(batch)) = reader.next_batch() {
        batch.check(&table.columns).unwrap();
    }
});
