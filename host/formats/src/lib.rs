//! Reads and writes rows as files. `docs/input.md` says what is accepted.
//!
//! ```
//! use freshet_formats::{Input, ReadSettings};
//! use freshet_model::{Table, Zone};
//!
//! let mut input = Input::from_reader("prices.csv", Box::new(&b"city;price\nBonn;1,5\n"[..]));
//! let table = Table::new("prices", input.infer_schema(&Default::default())?);
//! let settings = ReadSettings { batch_rows: 1024, threads: 1, zone: Zone::default() };
//! let batch = input.read(&table, &[1], &settings)?.next_batch()?.unwrap();
//! assert_eq!(batch.columns[0].floats(), [1.5]);
//! # Ok::<(), freshet_formats::Error>(())
//! ```

mod builder;
#[cfg_attr(not(feature = "columnar"), path = "columnar/absent.rs")]
mod columnar;
mod csv;
mod error;
mod feed;
mod format;
mod guess;
mod input;
mod json;
#[cfg(feature = "columnar")]
mod message;
mod notes;
mod options;
mod output;
mod reader;
mod rows;
mod scan;
mod spelling;
mod text;
mod unpack;

#[cfg(feature = "columnar")]
pub use columnar::write_file;
pub use error::Error;
pub use format::Format;
pub use input::Input;
#[cfg(feature = "columnar")]
pub use message::{BadText, MessageDecoder, MessageEncoder};
pub use options::{OptionError, check_options, declared_format, option_names};
pub use output::{Emit, Held, Output, OutputFormat, ResultWriter, Typed, with_signs};
pub use reader::{ReadSettings, Reader};
