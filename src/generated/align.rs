//! Finds, by the text around it, what an older version of a text had in the place of some value.

use std::ops::Range;

/// How far the text is compared on each side of the value.
const CONTEXT: usize = 256;
/// If the line has changed, this many letters and digits beside the value must still be the same.
const FEWEST_COMMON_LETTERS: usize = 3;

pub(super) struct Match {
    /// In the older text.
    pub range: Range<usize>,
    /// How many bytes around it are the same in both texts.
    pub score: usize,
    /// Whether the line is the same up to the value.
    pub has_same_label: bool,
}

/// Where `old` may have the value that `new` has at `value`, the likeliest first. The parts of `new` that are
/// `unknown` hold other values, and match anything.
pub(super) fn matches(new: &str, value: &Range<usize>, unknown: &[Range<usize>], old: &str) -> Vec<Match> {
    if value.len() == new.len() {
        return vec![Match { range: 0..old.len(), score: usize::MAX, has_same_label: true }];
    }
    // With a line break at each end, the first and last lines are like any other.
    let (new, padded) = (format!("\n{new}\n").into_bytes(), format!("\n{old}\n").into_bytes());
    let (first, last) = (value.start, value.end + 1);
    let is_unknown = |at: usize| unknown.iter().any(|range| (range.start + 1..=range.end).contains(&at));
    let is_same = |(ours, theirs): &(usize, usize)| new[*ours] == padded[*theirs] || is_unknown(*ours);
    let letters_in_line = |positions: &mut dyn Iterator<Item = usize>| {
        positions.take_while(|at| new[*at] != b'\n').filter(|at| new[*at].is_ascii_alphanumeric()).count()
    };

    let mut found = Vec::new();
    for start in (0..old.len()).filter(|start| is_same(&(first, *start))) {
        // The value had the same length, or else it went up to the byte that follows it.
        let mut rest_of_line = (start + 2..padded.len()).take_while(|at| padded[at - 1] != b'\n');
        let same_length = Some(start + 1 + value.len()).filter(|end| *end < padded.len() && is_same(&(last, *end)));
        let same_length = same_length.filter(|end| !padded[start + 1..*end].contains(&b'\n'));
        let Some(end) = same_length.or_else(|| rest_of_line.find(|at| padded[*at] == new[last])) else { continue };

        let before = (0..=first).rev().zip((0..=start).rev()).take(CONTEXT).take_while(is_same).count();
        let after = (last..new.len()).zip(end..padded.len()).take(CONTEXT).take_while(is_same).count();
        let has_same_label = new[first + 1 - before..=first].contains(&b'\n') || before == CONTEXT;
        let letters = letters_in_line(&mut (0..=first).rev().take(before)) + letters_in_line(&mut (last..last + after));
        let range = start..end - 1;
        if (has_same_label || letters >= FEWEST_COMMON_LETTERS) && old.get(range.clone()).is_some() {
            found.push(Match { range, score: before + after, has_same_label });
        }
    }
    found.sort_by_key(|it| (std::cmp::Reverse((it.has_same_label, it.score)), it.range.len().abs_diff(value.len())));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `old` has where `new` has `NEW`. `???` is another value.
    fn best<'a>(new: &str, old: &'a str) -> Option<&'a str> {
        let range_of = |text: &str| new.find(text).map(|start| start..start + text.len());
        let unknown = Vec::from_iter(range_of("???"));
        matches(new, &range_of("NEW").unwrap(), &unknown, old).first().map(|found| &old[found.range.clone()])
    }

    #[test]
    fn a_value_is_found_by_its_line_wherever_that_has_moved() {
        assert_eq!(best("b = NEW\na = ???\n", "é = 1\na = one\nb = two\n"), Some("two"));
        assert_eq!(best("[x]\nkey = ???\n[y]\nkey = NEW", "[y]\nkey = one\n[x]\nkey = two"), Some("one"));
    }

    #[test]
    fn a_value_is_found_in_a_line_that_has_changed() {
        assert_eq!(best("pg://app:NEW@replica/db", "pg://app:old@primary/db"), Some("old"));
        assert_eq!(best("pg://other:NEW@primary", "pg://app:longer@primary"), Some("longer"));
    }

    #[test]
    fn values_side_by_side_are_told_apart_by_their_lengths() {
        assert_eq!(best("???NEW", "onetwo"), Some("two"));
        assert_eq!(best("NEW???", "onetwo"), Some("one"));
    }

    #[test]
    fn the_value_of_another_name_is_not_taken() {
        assert_eq!(best("bob:NEW\n", "eve:old\n"), None);
    }
}
