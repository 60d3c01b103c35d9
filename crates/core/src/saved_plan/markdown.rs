//! A plan as a comment on a pull request.

use super::SavedPlan;

/// GitHub takes 65,536 characters. The rest is left for what a pipeline adds.
const LIMIT: usize = 60_000;
/// Less of a diff is not worth showing.
const SHORTEST_DIFF: usize = 1000;
const CUT: &str = "\n_Some of the changes are cut to fit. `deployer plan show` prints them all._\n";

impl SavedPlan {
    /// Formats the summary and then the changes as Markdown. To stay under 60,000 characters, it shortens the longest
    /// diffs first, and never the summary. With `all`, it also shows unchanged objects and the content of new ones.
    pub fn to_markdown(&self, all: bool) -> String {
        let of_stack = self.stack.as_ref().map(|stack| format!(" for the stack {}", code(stack))).unwrap_or_default();
        let mut text = format!("## Plan{of_stack}\n");
        for (heading, lines) in self.summary() {
            text += &format!("\n**{heading}**\n\n");
            text.extend(lines.iter().map(|line| format!("- {}\n", code(line))));
        }

        let mut entries = Vec::new();
        for step in &self.steps {
            for change in step.changes(all) {
                let reason = change.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                let line = code(&step.label(&format!("{}{reason}", change.object)));
                entries.push((format!("- {} {line}\n", change.action), change.diff.unwrap_or_default()));
            }
        }
        text += if entries.is_empty() { "" } else { "\n### Changes\n\n" };

        // The names come first. What room they leave is shared among the diffs.
        let (mut room, count) = (LIMIT.saturating_sub(text.len() + CUT.len() + 1), entries.len());
        entries.retain(|(line, _)| room.checked_sub(line.len()).inspect(|rest| room = *rest).is_some());
        let mut is_cut = entries.len() < count;
        let mut diffs: Vec<&mut String> =
            entries.iter_mut().map(|(_, diff)| diff).filter(|it| !it.is_empty()).collect();
        diffs.sort_by_key(|diff| diff.len());
        for (left, diff) in (1..=diffs.len()).rev().zip(diffs) {
            let fence = fence_for(diff, 3);
            let share =
                (room / left).max(SHORTEST_DIFF).min(room).saturating_sub(2 * fence.len() + "\ndiff\n…\n\n\n".len());
            let fitting = &diff[..diff.floor_char_boundary(share)];
            let (kept, mark) = match fitting.len() == diff.len() {
                true => (fitting.trim_end_matches('\n'), ""),
                false => (fitting.rsplit_once('\n').map_or("", |(lines, _)| lines), "\n…"),
            };
            is_cut |= !mark.is_empty();
            *diff = if kept.is_empty() { String::new() } else { format!("\n{fence}diff\n{kept}{mark}\n{fence}\n") };
            room -= diff.len();
        }
        text.extend(entries.into_iter().flat_map(|(line, diff)| [line, diff]));
        text + if is_cut { CUT } else { "" }
    }
}

/// Keeps the user's text from being read as Markdown.
fn code(text: &str) -> String {
    let (fence, padding) = (fence_for(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", text.replace(['\n', '\r'], " "))
}

/// More backticks than `text` has in a row.
fn fence_for(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}
