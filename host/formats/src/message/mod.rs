//! Rows that come or go one message at a time, as they do with a broker.

mod decoder;
mod encoder;

use freshet_model::{DataType, Field};

pub use decoder::{BadText, MessageDecoder};
pub use encoder::MessageEncoder;

fn check_raw(columns: &[Field]) -> Result<(), String> {
    match columns {
        [Field { data_type: DataType::String | DataType::Bytes, .. }] => Ok(()),
        _ => Err("the format 'raw' has one value in a message\n  \
                  fix: declare one column, of STRING or BYTES"
            .into()),
    }
}

fn no_messages(format: crate::Format) -> String {
    format!("{format:?} is a format of whole files\n  fix: use 'json', 'csv', 'avro' or 'raw'")
}
