//! An entity's processors, the links between them, and their clock.

use anyhow::Result;
use bytes::Bytes;
use freshet_entity::{Clock, Connection, Manager, Options, Processor, Streams};
use futures::FutureExt;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

pub const SECOND: i64 = 1_000_000;
/// In microseconds: the most that a frame takes on a link, and that a task's step does.
const MOST_DELAY: i64 = 2_000;
const MOST_WORK: i64 = 40;
/// Later than any event time of the workload.
const EPOCH: i64 = 1_800_000_000 * SECOND;

struct Member {
    name: String,
    /// `None` once it has died.
    processor: Option<Processor>,
    stalled_until: i64,
}

/// With the frames on their way to it, and their times of arrival.
type End = (Connection, VecDeque<(i64, Bytes)>);

struct Link {
    members: [usize; 2],
    ends: Option<[End; 2]>,
    dial_at: i64,
}

pub struct Network {
    pub random: fastrand::Rng,
    now: Arc<AtomicI64>,
    members: Vec<Member>,
    links: Vec<Link>,
    options: Options,
    streams: Arc<dyn Streams>,
}

impl Network {
    pub const HEAD: &str = "a";
    pub const NAMES: [&str; 4] = [Self::HEAD, "b", "c", "d"];

    pub fn new(
        seed: u64,
        count: usize,
        options: &Options,
        streams: Arc<dyn Streams>,
    ) -> Result<Self> {
        let (mut random, now) = (fastrand::Rng::with_seed(seed), Arc::new(AtomicI64::new(EPOCH)));
        let (mut members, mut options) = (Vec::new(), options.clone());
        for name in &Self::NAMES[..count] {
            options.threads = random.usize(1..=2);
            let (streams, clock) = (Some(streams.clone()), Clock::Simulated(now.clone()));
            let processor = Some(Processor::on_clock(name, Self::HEAD, &options, streams, clock)?);
            members.push(Member { name: (*name).into(), processor, stalled_until: 0 });
        }
        let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b]));
        let links = pairs.map(|members| Link { members, ends: None, dial_at: 0 }).collect();
        Ok(Self { random, now, members, links, options, streams })
    }

    /// Starts a processor that has died anew, and gives it. It remembers nothing.
    pub fn revive(&mut self, name: &str) -> Result<Option<&Processor>> {
        let is_dead = |it: &Member| it.name == name && it.processor.is_none();
        let Some(place) = self.members.iter().position(is_dead) else { return Ok(None) };
        self.links
            .iter_mut()
            .filter(|it| it.members.contains(&place))
            .for_each(|it| it.dial_at = 0);
        self.options.threads = self.random.usize(1..=2);
        let (streams, clock) = (Some(self.streams.clone()), Clock::Simulated(self.now.clone()));
        let processor = Processor::on_clock(name, Self::HEAD, &self.options, streams, clock)?;
        Ok(Some(self.members[place].processor.insert(processor)))
    }

    pub fn has_head(&self) -> bool {
        self.members[0].processor.is_some()
    }

    pub fn now(&self) -> i64 {
        self.now.load(Relaxed)
    }

    /// Those that live.
    pub fn processors(&self) -> impl Iterator<Item = &Processor> {
        self.members.iter().flat_map(|member| &member.processor)
    }

    pub fn manager(&self) -> Manager {
        self.processors().find_map(Processor::manager).expect("the head lives").clone()
    }

    /// Its peers find out by themselves, or at once, as when a dial is refused.
    pub fn kill(&mut self, name: &str) {
        self.members.iter_mut().filter(|it| it.name == name).for_each(|it| it.processor = None);
        self.break_links(i64::MAX / 2, |a, _| a == name);
        for member in self.members.iter().filter(|_| self.random.bool()) {
            member.processor.iter().for_each(|peer| peer.lose(name));
        }
    }

    pub fn stall(&mut self, name: &str, time: i64) {
        let until = self.now() + time;
        self.members
            .iter_mut()
            .filter(|it| it.name == name)
            .for_each(|it| it.stalled_until = until);
    }

    /// Breaks, for a time, the links whose ends are `meant` in either order.
    pub fn break_links(&mut self, time: i64, meant: impl Fn(&String, &String) -> bool) {
        let until = self.now() + time;
        for link in &mut self.links {
            let [a, b] = link.members.map(|member| &self.members[member].name);
            if meant(a, b) || meant(b, a) {
                (link.ends, link.dial_at) = (None, until.max(link.dial_at));
            }
        }
    }

    /// Carries frames, and runs one task. If none is ready, time passes, up to `wake_at`.
    pub fn step(&mut self, wake_at: Option<i64>) {
        let now = self.now();
        let awake = |member: usize| {
            self.members[member]
                .processor
                .as_ref()
                .filter(|_| self.members[member].stalled_until <= now)
        };
        for link in &mut self.links {
            let names = link.members.map(|member| self.members[member].name.as_str());
            link.carry(link.members.map(awake), names, now, &mut self.random);
        }
        let (first, choice) = (self.random.usize(..self.members.len()), self.random.usize(..));
        let members = (0..self.members.len()).map(|turn| (first + turn) % self.members.len());
        if members.clone().filter_map(awake).any(|processor| processor.step(choice)) {
            self.now.fetch_add(self.random.i64(0..MOST_WORK), Relaxed);
            return;
        }
        let alarms = members.filter_map(awake).filter_map(Processor::next_alarm);
        let stalls = self.members.iter().map(|member| member.stalled_until);
        let frames = self.links.iter().flat_map(|link| link.ends.iter().flatten());
        let arrivals = frames.filter_map(|(_, coming)| Some(coming.front()?.0));
        let dials = self.links.iter().map(|link| link.dial_at);
        let times = alarms.chain(stalls).chain(arrivals).chain(dials).chain(wake_at);
        self.now.store(times.filter(|&time| time > now).min().unwrap_or(now + SECOND), Relaxed);
    }
}

impl Link {
    fn carry(
        &mut self,
        awake: [Option<&Processor>; 2],
        names: [&str; 2],
        now: i64,
        random: &mut fastrand::Rng,
    ) {
        if let (None, [Some(dialler), Some(listener)], true) =
            (&self.ends, awake, self.dial_at <= now)
        {
            let (answer, far) = listener.accept(names[0], dialler.greet(names[1]));
            // The answer may be lost, too.
            let near = (random.u8(..8) > 0).then(|| dialler.resume(names[1], answer)).flatten();
            self.ends =
                near.zip(far).map(|(near, far)| [near, far].map(|end| (end, VecDeque::new())));
            self.dial_at = now + MOST_DELAY;
        }
        let Some(ends) = &mut self.ends else { return };
        let mut is_open = true;
        for side in (0..2).filter(|&side| awake[side].is_some()) {
            while let Some((_, frame)) = ends[side].1.pop_front_if(|(at, _)| *at <= now) {
                is_open = is_open && ends[side].0.deliver(frame).is_ok();
            }
        }
        for side in (0..2).filter(|&side| awake[side].is_some()) {
            while is_open && let Some(next) = ends[side].0.next().now_or_never() {
                is_open = next.is_some();
                ends[1 - side].1.extend(next.map(|frame| (now + random.i64(1..MOST_DELAY), frame)));
            }
        }
        self.ends.take_if(|_| !is_open);
    }
}
