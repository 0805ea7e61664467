//! Stands in for the Parquet, Arrow and Avro readers in a build without them.

use crate::Error;
use crate::feed::Feed;
use crate::format::Format;
use crate::reader::{FileReader, Request};
use freshet_model::Schema;

pub fn infer_schema(feed: &mut Feed, format: Format) -> Result<Schema, Error> {
    Err(left_out(feed, format))
}

pub fn open(feed: Feed, format: Format, _: &Request) -> Result<Box<dyn FileReader>, Error> {
    Err(left_out(&feed, format))
}

pub fn avro_as_json(feed: Feed, _: &Request) -> Result<Feed, Error> {
    Err(left_out(&feed, Format::Avro))
}

fn left_out(feed: &Feed, format: Format) -> Error {
    let problem = format!("this build cannot read {format:?}");
    Error::new(feed.name(), problem, "build with the `columnar` feature")
}
