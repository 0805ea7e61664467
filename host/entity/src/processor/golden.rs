//! The frames between processors, as version 1 of the protocol has them.

use super::protocol::{Control, Cueing, Envelope, Order, QueryReport, Reply, Report, Share, Step};
use super::session::Greeting;
use crate::cut::{Change, Layout, Shape};
use crate::dataflow::Reading;
use crate::dataflow::channel::ChannelId;
use crate::dataflow::message::{Call, Legacy, Message};
use freshet_model::Batch;
use freshet_model::results::{Progress, Usage};
use freshet_store::checkpoint::Position;
use serde::Serialize;

fn line(name: &str, message: impl Serialize) -> String {
    let bytes = postcard::to_stdvec(&message).unwrap();
    format!("{name} {}\n", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
}

fn change() -> Box<Change> {
    let shape = Shape::of(crate::tests::plan("SELECT k, SUM(v) FROM t GROUP BY k"), true);
    let on = |names: [&str; 2]| {
        Layout::cut(&shape, &shape.arranged_on(&names.map(String::from)), &"a".into())
    };
    let first = Change::between(&shape, &Layout::default(), on(["a", "a"]), 0, false);
    Box::new(Change::between(&shape, &first.layout, on(["a", "b"]), first.added.end, false))
}

#[test]
fn frames_keep_their_bytes() {
    let channel = ChannelId { query: 7, epoch: 2, from: 1, to: 4, input: Some(0) };
    let order = |order| Envelope::Control(Control::Order(7, order));
    let reply = |reply| Envelope::Control(Control::Reply(7, reply));
    let progress = || Progress { offsets: vec![300], watermark: -5 };
    let position = Position { offset: 300, watermark: -5, ended: false, first_row: Some(2) };
    let reading = Reading { period: 9, rows_in: 8, given: vec![(7, 6)], ..Reading::default() };
    let queries =
        vec![QueryReport { query: 7, usage: Usage::default(), tasks: vec![(1, reading)] }];
    let report = Report { queries, links: vec![("b".into(), 5)], ..Report::default() };
    let frames = [
        line("greeting", Greeting { session: 9, established: true, received: 3 }),
        line("received", Envelope::Received(64)),
        line("data", Envelope::Data(channel)),
        line("credit", Envelope::Credit(channel, 4)),
        line("prepare", order(Order::Prepare { epoch: 2, job: None, change: change() })),
        line("stop", order(Order::Stop)),
        line("done", reply(Reply::Done { epoch: 2, step: Step::Retire, state_bytes: 99 })),
        line("stopped", reply(Reply::Stopped(Usage::default()))),
        line("reports", Envelope::Control(Control::Reports(vec![report]))),
        line("set-cpu", Envelope::Control(Control::SetCpu(0.5))),
        line("mark", Message::Mark { progress: progress(), born: Some(1) }),
        line("marker", Message::Marker(2)),
        line("failed", Message::Failed("why".into())),
        line("chunk", Legacy::Chunk { bin: 200, last: true, bytes: Vec::new() }),
        line("push", Legacy::Call { call: Call::Push(1, Batch::default()), now: 3 }),
        line("reached", Legacy::Reached { mark: progress(), position }),
        line("barrier", Message::Barrier(3)),
        line("gather", Order::Checkpoint(3, Cueing::Gather { after: 2, shelf: vec![9] })),
        line("share", Reply::Checkpoint { round: 3, task: 1, share: Share::Source(0, position) }),
    ];
    assert_eq!(frames.concat(), include_str!("../../golden/frames-1.txt"));
}
