//! The values of one generated column. Each depends only on the seed and its row's number, but for
//! times, which are the present.

use crate::declaration::refuse;
use crate::settings::Settings;
use fastrand::Rng;
use freshet_formats::OptionError;
use freshet_model::calendar::DAY;
use freshet_model::function::spelling;
use freshet_model::{Bitmap, Column, DataType, Literal, Values, Zone, decimal};
use std::ops::{Range, RangeInclusive};

/// Of the bytes and items in one value, all levels together.
const MAX_LENGTH: u64 = 1 << 16;

pub struct Generator {
    data_type: DataType,
    null_rate: f64,
    kind: Kind,
}

enum Kind {
    /// From this number on.
    Sequence(i64),
    Among(Vec<Literal>),
    /// Also a decimal's digits.
    Whole(RangeInclusive<i128>),
    Fraction(f64, f64),
    /// Up to so many microseconds ago.
    Present(i64),
    Letters(usize),
    List(u64, Box<Generator>),
    Row(Vec<Generator>),
}

/// Reads a table's `fields.` options.
pub struct Reading<'a> {
    pub settings: &'a Settings,
    /// Those that its columns could have.
    pub known: Vec<String>,
    /// The most rows that all sequences allow.
    pub rows: Option<u64>,
}

impl Reading<'_> {
    fn option<T>(
        &mut self,
        (column, name): (&str, &str),
        like: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, OptionError> {
        let option = format!("{column}.{name}");
        self.known.push(option.clone());
        self.settings
            .read(&option, like, parse)
            .map_err(|why| OptionError { option, message: why.to_string() })
    }

    pub fn generator(&mut self, key: &str, data_type: &DataType) -> Result<Generator, OptionError> {
        let share = |text: &str| text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
        let null_rate =
            self.option((key, "null-rate"), "a share from 0 to 1", share)?.unwrap_or(0.0);
        let kinds = |text: &str| ["random", "sequence"].iter().position(|it| *it == text);
        let is_sequence = self.option((key, "kind"), "'random' or 'sequence'", kinds)? == Some(1);
        let literal = |text: &str| match data_type {
            DataType::String => Some(Literal::Text(text.trim().to_owned())),
            _ if data_type.is_numeric() => {
                spelling::read(text.trim().as_bytes(), data_type, &Zone::default())
            }
            _ => None,
        };
        let like = format!("numbers or text that fit {data_type}, with commas between them");
        let kind = match self
            .option((key, "values"), &like, |text| text.split(',').map(literal).collect())?
        {
            _ if is_sequence => self.sequence(key, data_type)?,
            Some(values) => Kind::Among(values),
            None => self.random(key, data_type)?,
        };
        let generator = Generator { data_type: data_type.clone(), null_rate, kind };
        if generator.length() > MAX_LENGTH {
            return Err(refuse(
                &format!("{key}.length"),
                format_args!("a value would be longer than {MAX_LENGTH}"),
                "give a smaller length",
            ));
        }
        Ok(generator)
    }

    fn sequence(&mut self, key: &str, data_type: &DataType) -> Result<Kind, OptionError> {
        let kind = format!("{key}.kind");
        let range =
            data_type.integer_range().or((data_type.is_float() || *data_type == DataType::String)
                .then_some((i64::MIN, i64::MAX)));
        let (least, most) = range.ok_or_else(|| {
            refuse(
                &kind,
                format_args!("{data_type} has no sequence"),
                "use BIGINT, and compute this column from it",
            )
        })?;
        let whole = |text: &str| text.trim().parse().ok().filter(|it| (least..=most).contains(it));
        let like = format!("a whole number that fits {data_type}");
        let start: i64 = self.option((key, "start"), &like, whole)?.unwrap_or(0);
        let end = self.option((key, "end"), &like, whole)?.or((most < i64::MAX).then_some(most));
        if let Some(end) = end {
            let rows = (end >= start).then(|| end.abs_diff(start).saturating_add(1));
            let rows = rows.ok_or_else(|| {
                refuse(&kind, "the sequence ends before it starts", "swap 'start' and 'end'")
            })?;
            self.rows = Some(self.rows.map_or(rows, |it| it.min(rows)));
        }
        Ok(Kind::Sequence(start))
    }

    fn random(&mut self, key: &str, data_type: &DataType) -> Result<Kind, OptionError> {
        let mut length = |usual: u64| {
            Ok(self
                .option((key, "length"), "a whole number", |text| text.trim().parse().ok())?
                .unwrap_or(usual))
        };
        Ok(match data_type {
            DataType::Null | DataType::Boolean => Kind::Whole(0..=1),
            DataType::IntervalMonths => Kind::Whole(0..=120),
            DataType::IntervalTime => Kind::Whole(0..=DAY.into()),
            DataType::String | DataType::Bytes => Kind::Letters(length(100)? as usize),
            DataType::Array(item) => {
                Kind::List(length(3)?, self.generator(&format!("{key}.element"), item)?.into())
            }
            DataType::Map(..) => Kind::List(
                length(3)?,
                self.generator(key, &data_type.item_type().unwrap_or(DataType::Null))?.into(),
            ),
            DataType::Row(fields) => Kind::Row(
                fields
                    .iter()
                    .map(|it| self.generator(&format!("{key}.{}", it.name), &it.data_type))
                    .collect::<Result<_, _>>()?,
            ),
            _ if data_type.is_numeric() => self.range(key, data_type)?,
            _ => {
                let time = |text: &str| freshet_sql::duration(text).ok();
                Kind::Present(
                    self.option((key, "max-past"), "a length of time, such as '5 s'", time)?
                        .flatten()
                        .unwrap_or(0),
                )
            }
        })
    }

    fn range(&mut self, key: &str, data_type: &DataType) -> Result<Kind, OptionError> {
        let number =
            |text: &str| spelling::read(text.trim().as_bytes(), data_type, &Zone::default());
        let like = format!("a number that fits {data_type}");
        let [min, max] =
            [self.option((key, "min"), &like, number)?, self.option((key, "max"), &like, number)?];
        let whole = |given: &Option<Literal>, usual: i128| match given {
            Some(Literal::Int(value)) => (*value).into(),
            Some(Literal::Decimal(value)) => *value,
            _ => usual,
        };
        let fraction = |given: &Option<Literal>, usual| {
            if let Some(Literal::Float(value)) = given { *value } else { usual }
        };
        let kind = match (data_type, data_type.integer_range()) {
            (_, Some((least, most))) => {
                Kind::Whole(whole(&min, least.into())..=whole(&max, most.into()))
            }
            (DataType::Decimal { precision, .. }, _) => {
                Kind::Whole(whole(&min, 0)..=whole(&max, decimal::power_of_ten(*precision) - 1))
            }
            _ => Kind::Fraction(fraction(&min, 0.0), fraction(&max, 1e6)),
        };
        match &kind {
            Kind::Whole(range) if !range.is_empty() => Ok(kind),
            Kind::Fraction(least, most) if least <= most && (most - least).is_finite() => Ok(kind),
            _ => Err(refuse(
                &format!("{key}.min"),
                "no number lies between 'min' and 'max'",
                "give both, the lower as 'min'",
            )),
        }
    }
}

impl Generator {
    fn length(&self) -> u64 {
        match &self.kind {
            Kind::Letters(length) => *length as u64,
            Kind::List(length, item) => length.saturating_mul(item.length().max(1)),
            Kind::Row(fields) => fields.iter().map(Self::length).sum(),
            _ => 1,
        }
    }

    pub fn column(&self, rows: Range<u64>, seed: u64, now: i64) -> Column {
        let random = |row: u64| Rng::with_seed(Rng::with_seed(seed ^ row).u64(..));
        let values = match &self.kind {
            Kind::Row(fields) => Values::Struct(
                fields
                    .iter()
                    .zip(1..)
                    .map(|(it, at)| it.column(rows.clone(), random(u64::MAX - at).u64(..), now))
                    .collect(),
            ),
            Kind::List(length, item) => Values::List {
                offsets: (0..=rows.end - rows.start).map(|row| (row * length) as u32).collect(),
                items: item.column(rows.start * length..rows.end * length, !seed, now).into(),
            },
            _ => {
                let mut values = Column::empty(&self.data_type).values;
                rows.clone()
                    .for_each(|row| self.push(&mut values, self.value(row, &mut random(row), now)));
                values
            }
        };
        let is_valid = |at: usize| random(!(rows.start + at as u64)).f64() >= self.null_rate;
        Column::new(
            values,
            (self.null_rate > 0.0).then(|| Bitmap::from_fn(rows.clone().count(), is_valid)),
        )
    }

    fn value(&self, row: u64, random: &mut Rng, now: i64) -> Literal {
        match &self.kind {
            Kind::Sequence(start) => Literal::Int(start.wrapping_add_unsigned(row)),
            Kind::Among(values) => values[random.usize(..values.len())].clone(),
            Kind::Whole(range) => Literal::Decimal(random.i128(range.clone())),
            Kind::Fraction(least, most) => Literal::Float(least + (most - least) * random.f64()),
            Kind::Letters(length) => {
                Literal::Text((0..*length).map(|_| random.digit(16)).collect())
            }
            Kind::Present(past) => {
                let (time, units) =
                    (now - random.i64(0..=*past), self.data_type.units_per_second());
                Literal::Int(match self.data_type {
                    DataType::Time(digits) => spelling::cut(time.rem_euclid(DAY), units, digits),
                    DataType::Timestamp(digits) | DataType::TimestampLtz(digits) => {
                        spelling::cut(time.saturating_mul(units / 1_000_000), units, digits)
                    }
                    _ => time.div_euclid(DAY),
                })
            }
            Kind::List(..) | Kind::Row(_) => {
                unreachable!("nested values are made a column at a time")
            }
        }
    }

    fn push(&self, values: &mut Values, value: Literal) {
        match (values, value) {
            (Values::Bool(all), Literal::Decimal(bit)) => all.push(bit == 1),
            (Values::Int(all), Literal::Int(value)) => all.push(value),
            (Values::Int(all), Literal::Decimal(value)) => all.push(value as i64),
            (Values::Decimal(all), Literal::Decimal(value)) => all.push(value),
            (Values::Float(all), Literal::Float(value)) => {
                all.push(spelling::round_to(value, &self.data_type))
            }
            (Values::Float(all), Literal::Int(value)) => {
                all.push(spelling::round_to(value as f64, &self.data_type))
            }
            (Values::Bytes(all), Literal::Text(text)) => all.push(text.as_bytes()),
            (Values::Bytes(all), Literal::Int(value)) => all.push(value.to_string().as_bytes()),
            _ => unreachable!("a generator is made for its column's type"),
        }
    }
}
