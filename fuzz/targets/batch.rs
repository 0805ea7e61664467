//! Batches and segments, plain and packed. What is read must be sound, and survive a round trip.
#![no_main]

use freshet_federation::interest::{Interest, packing};
use freshet_store::wire;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&picked, bytes)) = input.split_first() else { return };
    let table = freshet_fuzz::table(picked);
    if let Ok(batch) = wire::batch(bytes, &table.columns) {
        let mut again = Vec::new();
        wire::put_batch(&mut again, &batch.slice(batch.rows / 2..batch.rows));
        assert_eq!(wire::batch(&again, &table.columns).unwrap().rows, batch.rows.div_ceil(2));
    }
    drop(wire::segment(bytes, &table.columns, &[0]));
    if let Ok(segment) = packing::unpack(bytes, &Interest::everything(&table), &table) {
        segment.batch.check(&table.columns).unwrap();
    }
});
