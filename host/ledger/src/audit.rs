//! Verifies an entity's copies of its chains, and sums them up. It only reads, so it may run beside
//! a node or without one.

use crate::amount::{Amount, Decimal};
use crate::entry::Parties;
use crate::files::{Files, Loss, Mark};
use crate::statement::{Balance, Finding, Period, PriceList, Statement, Sums};
use crate::verify::{Fault, Flaw, verify};
use freshet_federation::{Directory, EntityId, Member};
use freshet_model::calendar::show_timestamp;
use freshet_store::Error;
use std::path::Path;

/// For one chain. The rest are only counted.
const MAX_FLAWS: usize = 100;

/// The statement of entity `me`, whose chains are in `folder`: with one entity, or with all.
pub fn audit(
    folder: &Path,
    directory: &Directory,
    me: EntityId,
    with: Option<EntityId>,
    period: Period,
) -> Result<Statement, Error> {
    let members = directory.members().iter();
    let statement = Statement {
        entity: directory.name_of(me),
        from: period.from.map(show_timestamp),
        to: period.to.map(show_timestamp),
        prices: members.filter_map(|member| prices(directory, member)).collect(),
        ..Statement::default()
    };
    let mut audit = Audit { folder, directory, me, period, statement };
    // What is owed outlasts a removal.
    for other in directory
        .members_ever()
        .map(|member| member.id)
        .filter(|&it| with.is_none_or(|with| with == it))
    {
        let theirs = audit.chain(Parties { provider: me, payer: other })?;
        if other != me {
            let mine = audit.chain(Parties { provider: other, payer: me })?;
            let (debtor, creditor) = if theirs > mine { (other, me) } else { (me, other) };
            let [debtor, creditor] = [debtor, creditor].map(|it| directory.name_of(it));
            let balance = Balance { debtor, creditor, amount: Decimal(theirs.0.abs_diff(mine.0)) };
            audit.statement.balances.extend((theirs != mine).then_some(balance));
        }
    }
    let mut statement = audit.statement;
    statement.accounts.sort_by(|a, b| (&a.provider, &a.payer).cmp(&(&b.provider, &b.payer)));
    Ok(Statement { verified: statement.problems.is_empty(), ..statement })
}

fn prices(directory: &Directory, member: &Member) -> Option<PriceList> {
    directory.tariffs(member.id).pop().map(|tariff| PriceList {
        entity: member.name.clone(),
        since: show_timestamp(tariff.since),
        cpu_second: Decimal(tariff.prices.cpu_second.into()),
        megabyte: Decimal(tariff.prices.megabyte.into()),
    })
}

struct Audit<'a> {
    folder: &'a Path,
    directory: &'a Directory,
    me: EntityId,
    period: Period,
    statement: Statement,
}

impl Audit<'_> {
    /// Gives what the payer owes.
    fn chain(&mut self, parties: Parties) -> Result<Amount, Error> {
        let (files, is_own) = (Files::new(self.folder, parties), parties.provider == parties.payer);
        // The mark is read first, so that it counts no record that the file does not have yet.
        let (mark, tariffs) = (files.mark()?, self.directory.tariffs(parties.provider));
        let mut sums = Sums::default();
        let flaws = verify(&files, mark.as_ref(), &tariffs, |entry| {
            self.statement.records += 1;
            if self.period.contains(entry.at) {
                sums.add(entry, is_own);
            }
        })?;
        let other = if parties.provider == self.me { parties.payer } else { parties.provider };
        let [provider, payer, other] =
            [parties.provider, parties.payer, other].map(|it| self.directory.name_of(it));
        let account = sums.account(&provider, &payer);
        let amount = account.as_ref().map_or(Decimal(0), |account| account.amount);
        match is_own {
            true => self.statement.own = account,
            false => self.statement.accounts.extend(account),
        }
        let mut report = Report { files, provider, payer, other, statement: &mut self.statement };
        report.flaws(&flaws);
        report.mark(mark);
        Ok(amount)
    }
}

/// Puts what is wrong with one chain into words.
struct Report<'a> {
    files: Files,
    provider: String,
    payer: String,
    other: String,
    statement: &'a mut Statement,
}

impl Report<'_> {
    fn describe(&self, what: &str) -> String {
        let (path, provider, payer) = (self.files.journal.path(), &self.provider, &self.payer);
        format!("{}: in the work of `{provider}` for `{payer}`, {what}", path.display())
    }

    fn problem(&mut self, record: Option<u64>, what: &str, fix: String) {
        let (provider, payer) = (self.provider.clone(), self.payer.clone());
        let finding = Finding { provider, payer, record, problem: self.describe(what), fix };
        self.statement.problems.push(finding);
    }

    fn how_to_restore(&self) -> String {
        match self.provider == self.payer {
            true => "stop the node, and restore this file and its .mark from a backup".into(),
            false => format!(
                "stop the node and move this file and its .mark elsewhere; it then takes the copy \
                 that `{}` has",
                self.other
            ),
        }
    }

    fn flaws(&mut self, flaws: &[Flaw]) {
        for &Flaw { first, last, fault } in flaws.iter().take(MAX_FLAWS) {
            let what = match fault {
                Fault::Altered => "altered or damaged, and not counted",
                Fault::Missing => "missing",
                Fault::CutShort => "missing, as the file was cut short",
                Fault::OutOfOrder => "out of order",
                Fault::Repeated => "there twice, and counted once",
                Fault::Replaced => "altered: signed, but not what the chain went on from",
                Fault::AfterJunk => "preceded by bytes that are no record",
                Fault::Mispriced => "not at the published prices, and not counted",
            };
            let fix = match fault {
                Fault::Mispriced => format!("take it up with `{}`, which signed it", self.provider),
                _ => self.how_to_restore(),
            };
            self.problem(Some(first), &format!("{} {what}", records_are(first, last)), fix);
        }
        if let Some(next) = flaws.get(MAX_FLAWS) {
            let what = format!("{} more faults follow", flaws.len() - MAX_FLAWS);
            self.problem(Some(next.first), &what, self.how_to_restore());
        }
    }

    fn mark(&mut self, mark: Option<Mark>) {
        let Some(mark) = mark else {
            let what = format!(
                "the last record cannot be told, as {} is missing or damaged",
                self.files.mark_path().display()
            );
            return self.problem(None, &what, "restart the node, which writes it again".into());
        };
        let (me, other) = (self.statement.entity.clone(), self.other.clone());
        if let Some(number) = mark.fork {
            let what = format!("the chain has forked: `{other}` holds another record {number}");
            let fix = "agree on which copy stands; stop the other's node, and move its file and \
                       .mark elsewhere";
            self.problem(Some(number), &what, fix.into());
        }
        for (holder, loss) in [(me, mark.own_loss), (other, mark.peer_loss)] {
            let Some(Loss { at, kept, had }) = loss else { continue };
            let found = show_timestamp(at);
            let what = format!(
                "the copy at `{holder}` was cut short: on {found} it had {kept} of its {had} records"
            );
            if mark.tip.number < had {
                let fix = "restore either party's file and its .mark from a backup".into();
                self.problem(Some(mark.tip.number + 1), &what, fix);
            } else if mark.fork.is_none() {
                let warning = self.describe(&(what + "; it was made up from the other copy"));
                self.statement.warnings.push(warning);
            }
        }
    }
}

fn records_are(first: u64, last: u64) -> String {
    match first == last {
        true => format!("record {first} is"),
        false => format!("record {first} to record {last} are"),
    }
}
