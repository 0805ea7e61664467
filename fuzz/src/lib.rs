//! What the targets share.

use freshet_model::{DataType, Field, Table};

/// A column of each layout. A first byte picks some of them.
pub fn table(picked: u8) -> Table {
    let row = DataType::Row(vec![Field::new("x", DataType::Int), Field::new("y", DataType::Bytes)]);
    let types = [
        DataType::BigInt,
        DataType::String,
        DataType::Double,
        DataType::Boolean,
        DataType::Timestamp(3),
        DataType::Decimal { precision: 10, scale: 2 },
        DataType::Array(Box::new(row)),
        DataType::Map(Box::new(DataType::String), Box::new(DataType::Date)),
    ];
    let all = ('a'..).zip(types).map(|(name, it)| Field::new(name.to_string(), it)).enumerate();
    let columns = all.filter(|(place, _)| picked.max(1) >> place & 1 == 1);
    Table::new("t", columns.map(|(_, field)| field).collect())
}

/// What the stored formats check a body by. With it a target gets past their checksums.
pub fn checksum(bytes: &[u8]) -> Vec<u8> {
    blake3::hash(bytes).as_bytes()[..8].to_vec()
}

/// A sound frame of a log or a tape.
pub fn frame(body: &[u8]) -> Vec<u8> {
    let length = body.len() as u32;
    [&length.to_le_bytes()[..], &(!length).to_le_bytes(), &checksum(body), body].concat()
}
