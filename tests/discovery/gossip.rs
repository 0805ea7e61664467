use super::{DIAL_ONLY, await_down, down, follow, open_stream};
use crate::nodes::{Member, TCP, eventually};

#[test]
fn twelve_members_know_who_is_up_over_four_links_each() {
    let mut a = Member::founder("a", TCP);
    let mut all = a.enrol_many(10, TCP);
    all.push(a.enrol("hidden", DIAL_ONLY));
    for member in &all {
        eventually("it keeps four links", || member.log().contains("gossips with 4 members"));
        await_down(member, &[]);
    }

    // What one has just done shows at once everywhere, neighbour or not.
    for (index, member) in all.iter().enumerate() {
        all[0].sql(&format!("CREATE TABLE t{index} (n INT)"), &[]).success();
        assert_eq!(member.status()["catalog"][index]["name"], format!("t{index}"));
    }

    // Read from the logs, since `status` would ask everyone.
    a.kill();
    let mut late = all.remove(2);
    late.kill();
    for (member, lost) in all.iter().flat_map(|member| [(member, "a"), (member, late.name)]) {
        eventually("it hears of the loss", || member.log().contains(&format!("`{lost}` is down")));
    }
    all.iter().for_each(|member| await_down(member, &["a", late.name]));

    open_stream(all.last().unwrap(), "missed");
    late.start(TCP);
    follow(&late, "missed", late.name);
    assert_eq!(down(&late), ["a"]);
    all.iter().for_each(|member| await_down(member, &["a"]));
}

/// Of the ten others, at most eight have a gossip link with the one that freezes.
#[test]
fn links_to_a_silent_member_are_cut_by_neighbours_and_others_alike() {
    let flags = &[TCP, &["--set", "net.timeout=4s"]].concat();
    let a = Member::founder("a", flags);
    let all = a.enrol_many(10, flags);
    open_stream(&a, "t");
    let _queries: Vec<_> = all.iter().map(|member| follow(member, "t", "a")).collect();
    a.signal(libc::SIGSTOP);
    for member in &all {
        eventually("it hears of the loss", || member.log().contains("`a` is down"));
        let cause = || member.status()["queries"][0]["error"].to_string();
        eventually("its query is cut off", || cause().contains("lost entity `a`"));
    }
    all.iter().for_each(|member| await_down(member, &["a"]));
    a.signal(libc::SIGCONT);
    all.iter().chain([&a]).for_each(|member| await_down(member, &[]));
}
