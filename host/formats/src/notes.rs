//! What reading let pass, to be told at the end.

use crate::Error;
use crate::error::Problem;

#[derive(Clone, Copy, Debug)]
pub enum Note {
    Nulled,
    Skipped,
    Recoded,
    AboveHeader,
    Totals,
    Absent,
}

const SUMMARIES: [&str; 6] = [
    "bad value(s) became NULL",
    "bad line(s) were skipped",
    "value(s) that are not UTF-8 were read as Windows-1252",
    "line(s) above the header were left out although they look like rows",
    "row(s) that look like totals were read as data",
    "column(s) are missing from the leading rows, and NULL there",
];

/// For each kind of [`Note`], how often it applied and its first example.
#[derive(Clone, Debug)]
pub struct Notes<Example>([Option<(u64, Example)>; SUMMARIES.len()]);

impl<Example> Default for Notes<Example> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl Notes<Problem> {
    /// How many there are in all, and one in words.
    #[cfg(feature = "columnar")]
    pub fn in_brief(&self) -> Option<(u64, String)> {
        let (summary, (_, first)) =
            SUMMARIES.iter().zip(&self.0).find_map(|(words, it)| Some((words, it.as_ref()?)))?;
        let count = self.0.iter().flatten().map(|(count, _)| count).sum();
        Some((count, format!("{summary}, such as: {}", first.what)))
    }
    pub fn add(&mut self, note: Note, example: impl FnOnce() -> Problem) {
        self.0[note as usize].get_or_insert_with(|| (0, example())).0 += 1;
    }

    pub fn examples(&mut self) -> impl Iterator<Item = &mut Problem> {
        self.0.iter_mut().flatten().map(|(_, example)| example)
    }
}

impl Notes<Error> {
    pub fn absorb(&mut self, later: &Notes<Problem>, place: impl Fn(&Problem) -> Error) {
        for (total, later) in self.0.iter_mut().zip(&later.0) {
            if let Some((count, example)) = later {
                total.get_or_insert_with(|| (0, place(example))).0 += count;
            }
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(entry, summary): (&Option<(u64, Error)>, &str)| {
            entry.as_ref().map(|(count, first)| format!("{count} {summary}; the first is {first}"))
        };
        self.0.iter().zip(SUMMARIES).filter_map(warning).collect()
    }
}
