//! What one entity can send another, and what a node does with it before it trusts it.
#![no_main]

use freshet_federation::frames::{Feed, Gossip, Hello, Report, Request, decode};
use freshet_federation::queries::{Notice, Order};
use freshet_federation::{Directory, coordinator, dissemination};
use freshet_model::{Batch, Column, Plan};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&kind, frame)) = input.split_first() else { return };
    match kind % 8 {
        0 => {
            if let Ok((hello, _)) = decode::<Hello>(frame) {
                drop(hello.agree(hello.founder));
                Directory::new(hello.founder).merge(hello.credentials);
            }
        }
        1 => {
            let table = freshet_fuzz::table(u8::MAX);
            if let Ok((Request::Feed(request), _)) = decode(frame)
                && request.interest.check(&table).is_ok()
            {
                let nulls = table.columns.iter().map(|it| Column::nulls(&it.data_type, 3));
                request.interest.rows(&Batch::new(3, nulls.collect()));
                request.interest.union(&request.interest).describe(&table);
            }
        }
        2 => {
            if let Ok(((_, Order::Start(request)), _)) = decode::<(u64, Order)>(frame) {
                drop(Plan::from_json(&request.plan).map(|plan| plan.check()));
            }
        }
        3 => drop(decode::<(u64, Notice)>(frame).map(|(_, rest)| decode::<Report>(rest))),
        4 => drop(decode::<Gossip>(frame)),
        5 => drop(decode::<Feed>(frame)),
        6 => drop(decode::<coordinator::Message>(frame)),
        _ => drop((decode::<dissemination::Call>(frame), decode::<dissemination::Report>(frame))),
    }
});
