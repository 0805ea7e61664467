//! Reads every partition of some topics. Offsets are kept with the rows, and not in a group.

use super::start::Start;
use super::{TIME_TO_ANSWER, Witness};
use crate::settings::Settings;
use crate::source::Intake;
use crate::worker::Fatal;
use anyhow::{Result, anyhow, bail, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_PARTITIONS: usize = 4096;
const TIME_TO_POLL: Duration = Duration::from_millis(50);
/// How often the partitions' ends are asked for: to show the backlog, and where they decide more.
const SURVEY_PERIOD: Duration = Duration::from_secs(2);
const CLOSE_SURVEY_PERIOD: Duration = Duration::from_millis(250);
/// A partition is said to hold back the watermark once it has been quiet for so long.
const QUIET: Duration = Duration::from_secs(1);

const USUAL: &[(&str, &str)] = &[
    // The library assigns partitions only to a member of a group, though it never joins.
    ("group.id", "freshet"),
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "error"),
    // A survey waits behind a fetch.
    ("fetch.wait.max.ms", "50"),
    ("fetch.queue.backoff.ms", "10"),
];

/// For each topic and partition.
type Places = BTreeMap<String, BTreeMap<i32, Place>>;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    next: i64,
    /// Of a bounded table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until: Option<i64>,
}

/// Its number among the intake's partitions is its index.
struct Partition {
    topic: String,
    id: i32,
    place: Place,
    heard: Instant,
}

struct Reader {
    consumer: Arc<BaseConsumer<Witness>>,
    partitions: Vec<Partition>,
    /// For each topic, the index of each of its partitions.
    indices: Vec<(String, Vec<usize>)>,
}

pub async fn read(settings: &Settings, intake: &mut Intake<'_>) -> Result<()> {
    let mut config = super::config(settings, USUAL)?;
    if config.get("auto.offset.reset") == Some("none") {
        config.set("auto.offset.reset", "error");
    }
    let topics =
        settings.need("topic")?.split(';').map(|topic| (topic.trim().to_owned(), Vec::new()));
    let consumer = Arc::new(config.create_with_context(Witness::default())?);
    let mut reader = Reader { consumer, partitions: Vec::new(), indices: topics.collect() };

    let (stored, is_bounded) = (intake.place::<Places>()?, super::is_bounded(settings));
    let start = if stored.is_some() { Start::Earliest } else { Start::of(settings)? };
    reader.discover(intake, &stored.unwrap_or_default(), &start, is_bounded).await?;
    intake.commit(&reader.places())?;
    intake.monitor.running();

    let idle_timeout = intake.table.event_time.as_ref().and_then(|time| time.idle_timeout);
    let idle_timeout = idle_timeout.map(|time| Duration::from_micros(time.unsigned_abs()));
    let survey_period =
        if idle_timeout.is_some() || is_bounded { CLOSE_SURVEY_PERIOD } else { SURVEY_PERIOD };
    let discovery_period = settings
        .time("scan.topic-partition-discovery.interval")?
        .unwrap_or(Duration::from_secs(30));
    let (mut surveyed, mut discovered) = (Instant::now(), Instant::now());
    while !reader.partitions.iter().all(Partition::is_done) {
        let gathered = reader.gather(intake);
        // Before the rows are stamped, so that no partition with a backlog passes for idle.
        let is_surveyed = gathered.is_ok() && surveyed.elapsed() > survey_period;
        if is_surveyed {
            reader.survey(intake, idle_timeout).await?;
            surveyed = Instant::now();
        }
        if is_surveyed || !matches!(gathered, Ok(false)) {
            intake.commit(&reader.places())?;
        }
        gathered?;
        if !is_bounded && discovered.elapsed() > discovery_period {
            reader.discover(intake, &Places::new(), &Start::Earliest, false).await?;
            discovered = Instant::now();
        }
        tokio::task::yield_now().await;
    }
    Ok(())
}

impl Partition {
    fn is_done(&self) -> bool {
        self.place.until.is_some_and(|until| self.place.next >= until)
    }
}

impl Reader {
    fn places(&self) -> Places {
        let mut places = Places::new();
        for Partition { topic, id, place, .. } in &self.partitions {
            places.entry(topic.clone()).or_default().insert(*id, *place);
        }
        places
    }

    /// Makes a call that blocks.
    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&BaseConsumer<Witness>) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let consumer = self.consumer.clone();
        tokio::task::spawn_blocking(move || call(&consumer)).await?.map_err(|error| {
            // The witness hears only while the consumer is polled. This attempt is over anyway.
            (0..32).for_each(|_| drop(self.consumer.poll(Duration::from_millis(1))));
            self.consumer.context().explain(error)
        })
    }

    /// For each partition, the first offset at a time, or that of its beginning or end.
    async fn offsets(&self, partitions: &[(String, i32)], at: Offset) -> Result<Vec<Option<i64>>> {
        let list = list_of(partitions.iter().map(|(topic, id)| (topic.as_str(), *id, at)))?;
        let found = self.ask(move |it| it.offsets_for_times(list, TIME_TO_ANSWER)).await?;
        offsets_in(&found, partitions)
    }

    /// Begins to read the partitions that it does not read yet.
    async fn discover(
        &mut self,
        intake: &mut Intake<'_>,
        stored: &Places,
        start: &Start,
        is_bounded: bool,
    ) -> Result<()> {
        let mut new = Vec::new();
        for (topic, known) in &self.indices {
            let name = topic.clone();
            let metadata =
                self.ask(move |it| it.fetch_metadata(Some(&name), TIME_TO_ANSWER)).await?;
            let found =
                metadata.topics().first().ok_or_else(|| anyhow!("Kafka has no topic `{topic}`"))?;
            if let Some(error) = found.error() {
                bail!(
                    "topic `{topic}`: {}\n  fix: create it, or correct 'topic'",
                    RDKafkaErrorCode::from(error)
                );
            }
            new.extend(
                (known.len()..found.partitions().len()).map(|id| (topic.clone(), id as i32)),
            );
        }
        ensure!(
            self.partitions.len() + new.len() <= MAX_PARTITIONS,
            "a table reads at most {MAX_PARTITIONS} partitions"
        );
        if new.is_empty() {
            ensure!(!self.partitions.is_empty(), "the topic has no partitions");
            return Ok(());
        }
        let (oldest, ends) =
            (self.offsets(&new, Offset::Beginning).await?, self.offsets(&new, Offset::End).await?);
        let (wanted, otherwise) = match start {
            Start::Earliest => (oldest.clone(), &oldest),
            Start::Latest => (ends.clone(), &ends),
            Start::Time(time) => (self.offsets(&new, Offset::Offset(*time)).await?, &ends),
            Start::Offsets(given) => {
                (new.iter().map(|(_, id)| given.get(id).copied()).collect(), &oldest)
            }
            Start::Group => {
                let list =
                    list_of(new.iter().map(|(topic, id)| (topic.as_str(), *id, Offset::Invalid)))?;
                (
                    offsets_in(
                        &self.ask(move |it| it.committed_offsets(list, TIME_TO_ANSWER)).await?,
                        &new,
                    )?,
                    &oldest,
                )
            }
        };
        let first_new = self.partitions.len();
        for (at, (topic, id)) in new.into_iter().enumerate() {
            let next = wanted[at]
                .or(otherwise[at])
                .ok_or_else(|| anyhow!("Kafka gave no offset for partition {id} of `{topic}`"))?;
            let earlier = stored.get(&topic).and_then(|it| it.get(&id));
            let until = earlier.and_then(|it| it.until).or(ends[at]).filter(|_| is_bounded);
            let place = Place { next: earlier.map_or(next, |it| it.next), until };
            let index = intake.partitions.add(format!("partition {id} of `{topic}`"));
            self.indices
                .iter_mut()
                .filter(|(it, _)| *it == topic)
                .for_each(|(_, all)| all.push(index));
            self.partitions.push(Partition { topic, id, place, heard: Instant::now() });
        }
        let assigned = self.partitions[first_new..]
            .iter()
            .map(|it| (it.topic.as_str(), it.id, Offset::Offset(it.place.next)));
        Ok(self.consumer.incremental_assign(&list_of(assigned)?)?)
    }

    /// Takes the messages for one write, and says whether there were any.
    fn gather(&mut self, intake: &mut Intake<'_>) -> Result<bool> {
        let (mut patience, mut began) = (TIME_TO_POLL, None);
        while let Some(polled) = self.consumer.poll(patience) {
            let message = match polled {
                Ok(message) => message,
                Err(error) => return self.tolerate(error).map(|()| began.is_some()),
            };
            let (name, id, offset) = (message.topic(), message.partition(), message.offset());
            let indices = self.indices.iter().find(|(topic, _)| topic == name);
            let Some(&index) = indices.and_then(|(_, all)| all.get(id as usize)) else { continue };
            let (partition, began) =
                (&mut self.partitions[index], *began.get_or_insert_with(Instant::now));
            if partition.place.until.is_none_or(|until| offset < until) {
                // One with no value only tells a compacted topic to forget a key.
                if let Some(content) = message.payload() {
                    intake.message(content, Some(index), || {
                        format!("partition {id} of `{name}`, offset {offset}")
                    })?;
                }
                (partition.place.next, partition.heard) = (offset + 1, began);
            }
            if intake.is_due(began) {
                break;
            }
            patience = Duration::from_millis(1);
        }
        Ok(began.is_some())
    }

    fn tolerate(&self, error: KafkaError) -> Result<()> {
        match error.rdkafka_error_code() {
            // The library dials again, and a survey fails if that does not help.
            Some(RDKafkaErrorCode::BrokerTransportFailure) => Ok(()),
            Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange) => bail!(Fatal(
                "the next offset is not in the topic: its messages have expired, or it was made anew\n  \
                 fix: to go on from the oldest, set 'properties.auto.offset.reset' = 'earliest'".into()
            )),
            _ => Err(self.consumer.context().explain(error)),
        }
    }

    /// Finds which partitions have nothing more to give.
    async fn survey(
        &mut self,
        intake: &mut Intake<'_>,
        idle_timeout: Option<Duration>,
    ) -> Result<()> {
        let all = Vec::from_iter(self.partitions.iter().map(|it| (it.topic.clone(), it.id)));
        let ends = self.offsets(&all, Offset::End).await?;
        // The library's position is also beyond transactions' markers, which are no messages.
        let passed = offsets_in(&self.consumer.position()?, &all)?;
        let mut backlogs = Vec::new();
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            let (end, next) = (partition.place.until.or(ends[index]), partition.place.next);
            let backlog = end.map_or(1, |end| (end - next.max(passed[index].unwrap_or(0))).max(0));
            if let (0, Some(until)) = (backlog, partition.place.until) {
                partition.place.next = until;
            }
            let is_quiet = idle_timeout.is_some_and(|time| partition.heard.elapsed() > time);
            let is_idle = partition.is_done() || backlog == 0 && is_quiet;
            intake.partitions.set_idle(index, is_idle && !intake.has_rows_of(index));
            backlogs.push(backlog.unsigned_abs());
        }
        let is_spent =
            |index: usize| backlogs[index] == 0 && self.partitions[index].heard.elapsed() > QUIET;
        let laggard = intake
            .partitions
            .laggard()
            .filter(|(index, _)| is_spent(*index))
            .map(|(_, name)| name.to_owned());
        intake
            .monitor
            .update(|it| (it.backlog, it.held_back_by) = (Some(backlogs.iter().sum()), laggard));
        Ok(())
    }
}

impl Drop for Reader {
    /// Closing a consumer waits for brokers that may be gone.
    fn drop(&mut self) {
        let consumer = self.consumer.clone();
        drop(std::thread::Builder::new().spawn(move || {
            while Arc::strong_count(&consumer) > 1 {
                std::thread::sleep(TIME_TO_POLL);
            }
        }));
    }
}

fn list_of<'a>(
    partitions: impl Iterator<Item = (&'a str, i32, Offset)>,
) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (topic, id, offset) in partitions {
        list.add_partition_offset(topic, id, offset)?;
    }
    Ok(list)
}

fn offsets_in(list: &TopicPartitionList, partitions: &[(String, i32)]) -> Result<Vec<Option<i64>>> {
    let offset = |(topic, id): &(String, i32)| {
        let Some(found) = list.find_partition(topic, *id) else { return Ok(None) };
        found.error().map_err(|why| anyhow!("partition {id} of `{topic}`: {why}"))?;
        Ok(if let Offset::Offset(offset) = found.offset() { Some(offset) } else { None })
    };
    partitions.iter().map(offset).collect()
}
