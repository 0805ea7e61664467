//! Processors and queries to decide about.

use fastrand::Rng;
use freshet_placement::*;

pub fn options(settings: &[(&str, &str)]) -> Options {
    let mut options = Options::default();
    for (key, value) in settings {
        assert_eq!(options.set(&format!("placement.{key}"), value), Ok(true));
    }
    options
}

/// Named `p0`, `p1` and so on. Every query's home and delegate is `p0`.
pub fn processors(count: usize) -> Vec<Processor> {
    let processor = |at| Processor {
        name: format!("p{at}"),
        threads: 1,
        speed: 1.0,
        free_bytes: u64::MAX,
        ..Processor::default()
    };
    (0..count).map(processor).collect()
}

pub fn operator(kind: Kind, inputs: &[usize], cost: f64) -> Operator {
    Operator { kind, inputs: inputs.into(), cost, rows_out: 1e4, bytes_out: 2e5, state_bytes: 0 }
}

fn source() -> Operator {
    operator(Kind::Source { delegate: "p0".into() }, &[], 0.0)
}

pub fn query(id: u64, operators: Vec<Operator>) -> Query {
    Query {
        id,
        arrangement: Arrangement { lanes: vec![Vec::new(); operators.len()], orders: Vec::new() },
        operators,
        filter_sets: Vec::new(),
        home: "p0".into(),
        pinned: false,
        moving: false,
        measured_for: 0.0,
        batches: 20.0,
    }
}

/// A source, and then each of these operators with its cost.
pub fn chain(id: u64, steps: &[(Kind, f64)]) -> Query {
    let steps =
        steps.iter().enumerate().map(|(at, (kind, cost))| operator(kind.clone(), &[at], *cost));
    query(id, [source()].into_iter().chain(steps).collect())
}

pub fn aggregation(id: u64, cost: f64) -> Query {
    chain(
        id,
        &[(Kind::Stateless, 0.1 * cost), (Kind::Keyed, 0.8 * cost), (Kind::Stateless, 0.1 * cost)],
    )
}

/// A source and filters that commute.
pub fn filters(id: u64, count: usize) -> Query {
    let mut query = chain(id, &vec![(Kind::Stateless, 0.05); count]);
    query.filter_sets.push(FilterSet { filters: (1..=count).collect(), profile: None });
    query.arrangement.orders.push((1..=count).collect());
    query
}

/// Chains of random operators that are joined two by two, with about `cost` in all.
pub fn random_tree(id: u64, chains: usize, cost: f64, rng: &mut Rng) -> Query {
    let mut query = filters(id, 2);
    let (operators, mut ends) = (&mut query.operators, vec![2]);
    for _ in 1..chains {
        operators.push(source());
        for _ in 0..rng.usize(1..=5) {
            let kind = [Kind::Stateless, Kind::Stateless, Kind::Keyed, Kind::Single]
                [rng.usize(..4)]
            .clone();
            operators.push(operator(kind, &[operators.len() - 1], 0.0));
        }
        ends.push(operators.len() - 1);
    }
    while ends.len() > 1 {
        let inputs = [(); 2].map(|()| ends.swap_remove(rng.usize(..ends.len())));
        operators.push(operator(
            if rng.bool() { Kind::Keyed } else { Kind::Stateless },
            &inputs,
            0.0,
        ));
        ends.push(operators.len() - 1);
    }
    let each = cost / operators.iter().filter(|it| !it.inputs.is_empty()).count() as f64;
    for operator in operators.iter_mut().filter(|it| !it.inputs.is_empty()) {
        operator.cost = each * 2.0 * rng.f64();
        if operator.kind != Kind::Stateless {
            operator.state_bytes = rng.u64(..20_000_000);
        }
    }
    query.arrangement.lanes.resize(query.operators.len(), Vec::new());
    query
}

pub fn names(arrangement: &Arrangement) -> Vec<&str> {
    let mut names: Vec<&str> = arrangement.lanes.iter().flatten().map(String::as_str).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub fn cut_edges(query: &Query, arrangement: &Arrangement) -> usize {
    let (lanes, inputs) = (&arrangement.lanes, query.inputs(arrangement));
    let cut =
        |at: usize, input: usize| lanes[input].first().is_some_and(|name| *name != lanes[at][0]);
    (0..lanes.len()).map(|at| inputs[at].iter().filter(|&&input| cut(at, input)).count()).sum()
}
