use super::GRACE;
use crate::accumulate::oracle::{self, assert_same, call, key_of, random_input};
use crate::testing::{Driver, Input, Real, Row, Value, config_of};
use fastrand::Rng;
use freshet_model::Change::{self, Delete, Insert};
use freshet_model::DataType;
use freshet_model::plan::AggregateFunction::{self as Function, *};
use freshet_model::plan::{AggregateCall, Operator, OperatorConfig};
use freshet_sdk::Result;
use std::collections::BTreeMap;
use std::slice::from_ref;

fn config(keys: &[usize], calls: &[AggregateCall], input: &Input) -> OperatorConfig {
    let operator = Operator::Aggregate { keys: keys.to_vec(), calls: calls.to_vec() };
    config_of(operator, from_ref(input), &oracle::key_and_call_types(keys, calls))
}

fn expected(keys: &[usize], calls: &[AggregateCall], input: &Input) -> Vec<Row> {
    let mut groups: BTreeMap<Row, Vec<(Change, &Row)>> =
        input.table().iter().map(|row| (key_of(row, keys), Vec::new())).collect();
    if keys.is_empty() {
        groups.insert(Vec::new(), Vec::new());
    }
    for (at, row) in input.rows.iter().enumerate() {
        let change = input.changes.as_ref().map_or(Insert, |changes| changes[at]);
        groups.entry(key_of(row, keys)).and_modify(|log| log.push((change, row)));
    }
    let values = |log: &[_]| calls.iter().map(|call| oracle::of_changelog(call, log)).collect();
    groups.into_iter().map(|(key, log)| [key, values(&log)].concat()).collect()
}

#[test]
fn groups_match_a_recomputation() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (keys, calls) = (oracle::random_keys(rng), oracle::random_calls(rng));
        let mut input = random_input(rng, [0, 3, 50][seed as usize % 3]);
        input.positions = rng.bool();
        if rng.bool() {
            input = input.with_retractions(rng);
        }
        let run = Driver::run(&config(&keys, &calls, &input), from_ref(&input), rng).unwrap();
        assert_same(run.table(), expected(&keys, &calls, &input), seed);
        for pair in run.given.windows(2).filter(|pair| pair[0].change == Change::UpdateBefore) {
            assert_eq!(pair[1].change, Change::UpdateAfter, "seed {seed}");
        }
        if calls.is_empty() && input.changes.is_none() {
            assert!(run.given.iter().all(|given| given.change == Insert), "seed {seed}");
        }
    }
}

#[test]
fn golden_state_still_loads() {
    let rng = &mut Rng::with_seed(1);
    let (calls, input) = (oracle::every_call(), random_input(rng, 16));
    let updating = input.clone().with_retractions(rng);
    for (name, input) in [("aggregate", input), ("aggregate-retracting", updating)] {
        let config = config(&[oracle::FLAG], &calls, &input);
        let run = Driver::run_from_golden(name, &config, from_ref(&input), 8).unwrap();
        assert_same(run.table(), expected(&[oracle::FLAG], &calls, &input), 1);
    }
}

/// A keyless aggregate of one column.
fn driver(function: Function, of: &DataType, log: &[(Change, Value)]) -> Driver {
    let mut input = Input::new(from_ref(of), log.iter().map(|(_, v)| vec![v.clone()]).collect());
    let changes: Vec<Change> = log.iter().map(|&(change, _)| change).collect();
    input.changes = changes.contains(&Delete).then_some(changes);
    let config = config(&[], &[call(function, Some(0), from_ref(of))], &input);
    Driver::new(&config, &[input], 100).unwrap()
}

/// The final value, which must be the same in one batch as row by row.
fn value(function: Function, of: &DataType, log: &[(Change, Value)]) -> Result<Value> {
    let [together, apart] = [log.len(), 1].map(|rows| {
        let mut driver = driver(function.clone(), of, log);
        log.iter().try_for_each(|_| driver.feed(0, rows))?;
        Ok(driver.finish()?.table()[0][0].clone())
    });
    assert_eq!(together, apart);
    together
}

fn inserts<T: Copy>(values: &[T], wrap: fn(T) -> Value) -> Vec<(Change, Value)> {
    values.iter().map(|&value| (Insert, wrap(value))).collect()
}

fn float(value: f64) -> Value {
    Value::Float(Real(value))
}

#[test]
fn only_a_total_that_stays_out_of_range_overflows() {
    let sum = |values: &[i64]| value(Sum, &DataType::BigInt, &inserts(values, Value::Int));
    assert_eq!(sum(&[i64::MAX, 1, -2]), Ok(Value::Int(i64::MAX - 1)));
    assert_eq!(
        sum(&[i64::MAX, 1]).unwrap_err().0,
        "SUM(X): overflow: the result does not fit in BIGINT\n  \
         fix: CAST the argument to DECIMAL(38, 0) or DOUBLE"
    );
    assert!(value(Sum, &DataType::TinyInt, &inserts(&[-100, -29], Value::Int)).is_err());
}

#[test]
fn an_overflow_fails_a_stream_that_does_not_end_even_after_a_restore() {
    let mut driver = driver(Sum, &DataType::BigInt, &inserts(&[i64::MAX, 1], Value::Int));
    (0..2).for_each(|_| driver.feed(0, 1).unwrap());
    assert_eq!(driver.table(), [] as [Row; 0]);
    let state = driver.snapshot().unwrap();
    driver.restore(&state).unwrap();
    assert!(driver.wait_until(GRACE).unwrap_err().0.contains("overflow"));
}

#[test]
fn a_mean_that_fits_does_not_overflow() {
    let ints = inserts(&[i64::MIN, i64::MIN, i64::MIN + 2], Value::Int);
    assert_eq!(value(Avg, &DataType::BigInt, &ints), Ok(Value::Int(i64::MIN + 1)));
    assert_eq!(value(Avg, &DataType::Double, &inserts(&[1e308; 2], float)), Ok(float(1e308)));
    let wide = DataType::Decimal { precision: 38, scale: 6 };
    for most in [10i128.pow(38) - 1, 1 - 10i128.pow(38)] {
        let decimals = inserts(&[most, most, most, most - most.signum()], Value::Decimal);
        assert_eq!(value(Avg, &wide, &decimals), Ok(Value::Decimal(most)));
        assert!(value(Sum, &wide, &decimals).is_err());
    }
}

#[test]
fn a_retracted_double_leaves_no_trace() {
    for gone in [1e20, 1e120, 1e308, f64::NAN, f64::INFINITY] {
        let mut log = inserts(&[gone, 0.25, gone, 0.75], float);
        log.extend([(Delete, float(gone)), (Delete, float(gone))]);
        assert_eq!(value(Sum, &DataType::Double, &log), Ok(float(1.0)));
        assert_eq!(value(StddevPop, &DataType::Double, &log), Ok(float(0.25)));
    }
}

#[test]
fn a_large_mean_does_not_spoil_a_variance() {
    let mut log = inserts(&[4.0, 7.0, 13.0, 16.0].map(|value| value + 1e15), float);
    assert_eq!(value(VarSamp, &DataType::Double, &log), Ok(float(30.0)));
    log.extend([(Insert, float(0.1)), (Delete, float(0.1))]);
    assert_eq!(value(VarSamp, &DataType::Double, &log), Ok(float(30.0)));
}

#[test]
fn a_scalar_subquery_may_have_two_rows_only_in_passing() {
    let mut log = vec![(Insert, Value::Int(1)), (Insert, Value::Null)];
    let error = value(SingleValue, &DataType::Int, &log).unwrap_err();
    assert!(error.0.contains("more than one row"));
    log.push((Delete, Value::Null));
    assert_eq!(value(SingleValue, &DataType::Int, &log), Ok(Value::Int(1)));
}

#[test]
fn an_unchanged_result_is_not_given_again() {
    let mut driver = driver(Max, &DataType::Int, &inserts(&[1, 5, 3, 5], Value::Int));
    [2, 1, 1].into_iter().for_each(|rows| driver.feed(0, rows).unwrap());
    assert_eq!(driver.given.len(), 1);
}

#[test]
fn retracting_a_row_that_never_came_is_an_error() {
    let error = value(Count, &DataType::Int, &[(Delete, Value::Int(1))]).unwrap_err();
    assert!(error.0.starts_with("GROUP BY: its input retracted a row that it never gave"));
}

#[test]
fn keys_with_the_same_hash_stay_apart() {
    // The hash of bins does not tell NULL from this number.
    let keys = [Value::Null, Value::Int(0x6e75_6c6c_6e75_6c6c)];
    let rows = keys.iter().cycle().take(16).map(|key| vec![key.clone()]).collect();
    let input = Input::new(&[DataType::BigInt], rows);
    let config = config(&[0], &[call(Count, None, &[])], &input);
    let mut driver = Driver::new(&config, &[input], 100).unwrap();
    driver.feed(0, 16).unwrap();
    assert_eq!(driver.table(), keys.map(|key| vec![key, Value::Int(8)]));
}

#[test]
fn an_idle_group_expires_and_ignores_its_old_retractions() {
    let rows = [1, 2, 2, 1, 1, 2].map(|key| vec![Value::Int(key)]).to_vec();
    let mut input = Input::new(&[DataType::Int], rows);
    input.changes = Some(vec![Insert, Insert, Insert, Delete, Insert, Insert]);
    let mut config = config(&[0], &[call(Count, None, &[])], &input);
    config.settings.state_ttl = Some(100);
    let mut driver = Driver::new(&config, &[input], 100).unwrap();
    for (rows, until) in [(2, 60), (1, 120), (3, 1000)] {
        driver.feed(0, rows).unwrap();
        driver.wait_until(until).unwrap();
    }
    let counts = [[1, 1], [1, 1], [2, 3]].map(|row| row.map(Value::Int).to_vec());
    assert_eq!(driver.table(), counts);
    assert_eq!((driver.operator().state_bytes(), driver.chain.wake_at()), (0, None));
}

#[test]
fn a_copy_that_is_given_each_round_of_changes_carries_on_as_the_original() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (keys, calls) = (oracle::random_keys(rng), oracle::random_calls(rng));
        let input = random_input(rng, 50).with_retractions(rng);
        let (config, rows) = (config(&keys, &calls, &input), input.rows.len());
        let [mut original, mut copy] =
            [(); 2].map(|()| Driver::new(&config, from_ref(&input), 64).unwrap());
        assert!((0..=u8::MAX).all(|bin| original.operator().copy_changes(bin) == Ok(None)));
        for _ in 0..rows / 8 {
            original.feed(0, 7).unwrap();
            for bin in 0..=u8::MAX {
                let changes = original.operator().copy_changes(bin).unwrap().unwrap();
                copy.operator().load_changes(bin, &changes).unwrap();
                assert_eq!(original.operator().copy_changes(bin), Ok(Some(Vec::new())));
            }
        }
        original.restore(&copy.snapshot().unwrap()).unwrap();
        original.feed(0, rows - rows / 8 * 7).unwrap();
        assert_same(original.finish().unwrap().table(), expected(&keys, &calls, &input), seed);
    }
}
