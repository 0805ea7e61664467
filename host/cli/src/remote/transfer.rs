//! What a query would make the federation send.

use anyhow::Result;
use freshet_federation::interest::Interest;
use freshet_model::Plan;
use freshet_node::Client;

/// A section for `explain`: where each of the plan's streams comes from, and how much of it.
pub fn describe_transfer(client: &Client, plan: &Plan) -> Result<String> {
    let mut text = String::from("Transfer\n");
    for (source, interest) in plan.sources.iter().zip(Interest::of_plan(plan)) {
        let (name, read, all) =
            (&source.table.name, interest.columns().len(), source.table.columns.len());
        let rows = if interest.wants_every_row() { "every row" } else { "the rows that match" };
        let owner = client.find_stream(name)?.map(|stream| format!("entity {}", stream.owner));
        let owner = owner.as_deref().unwrap_or("this entity");
        text += &format!("  {name}: {owner} sends {rows}, with {read} of {all} columns\n");
    }
    Ok(text.trim_end().to_owned())
}
