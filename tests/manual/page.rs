//! The commands of a Markdown page, and the results that it shows for them.

use crate::support::repository;

/// A `sh` block, and the `text` block after it if there is one.
pub struct Step {
    pub commands: String,
    pub shown: Option<String>,
}

/// The language and the text of each fenced block.
pub fn blocks(path: &str) -> Vec<(String, String)> {
    let page = std::fs::read_to_string(repository().join(path)).unwrap();
    assert!(!page.contains("~~~") && !page.contains("\n\n    "), "{path}: fence code with ```");
    let fenced = page.split("```").skip(1).step_by(2);
    let parts = fenced.map(|block| block.split_once('\n').expect("a block of whole lines"));
    parts.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

/// Every block of the page must be part of a step, so that none goes unchecked.
pub fn steps(path: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (language, text) in blocks(path) {
        match (language.as_str(), steps.last_mut()) {
            ("sh", _) => steps.push(Step { commands: text, shown: None }),
            ("text", Some(Step { shown: shown @ None, .. })) => *shown = Some(text),
            _ => panic!("{path}: this is neither `sh` nor the `text` that one prints:\n{text}"),
        }
    }
    steps
}

/// Whether this is what a page shows. There a `…` stands for any text within a line, or on a line
/// of its own for any lines. Space at the end of a line, or of the whole, does not count.
pub fn is_shown(shown: &str, printed: &str) -> bool {
    let [shown, printed] =
        [shown, printed].map(|text| Vec::from_iter(text.trim_end().lines().map(str::trim_end)));
    fits(&shown, &printed, &"…", &|shown, printed| {
        let [shown, printed] = [shown, printed].map(|line| Vec::from_iter(line.chars()));
        fits(&shown, &printed, &'…', &char::eq)
    })
}

fn fits<T: PartialEq>(pattern: &[T], items: &[T], gap: &T, same: &dyn Fn(&T, &T) -> bool) -> bool {
    match (pattern, items) {
        ([first, rest @ ..], _) if first == gap => {
            (0..=items.len()).any(|skipped| fits(rest, &items[skipped..], gap, same))
        }
        ([first, rest @ ..], [item, others @ ..]) => {
            same(first, item) && fits(rest, others, gap, same)
        }
        _ => pattern.is_empty() && items.is_empty(),
    }
}

#[test]
fn only_an_ellipsis_lets_a_result_differ() {
    assert!(is_shown("a\n…\nport …!\n", "a \nb\nc\nport 80!\n\n"));
    assert!(!is_shown("a\n", "a\nb\n"));
    assert!(!is_shown("a\nb\n", "a\n"));
    assert!(!is_shown("a…c\n", "a\nc\n"));
}
