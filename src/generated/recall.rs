//! Chooses for each generated value the one that it had before, and checks afterwards that none was lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::draw::{Draw, Kind};
use super::former::EarlierValues;
use super::layers::Layers;
use super::memory::Remembered;
use super::places::Place;
use super::reach::{Occurrence, Reach, Span, positions_within};
use super::regenerate::target_for;
use super::script::{Choice, Choices, TracedRender};
use super::{Request, align, certificates, tokens};
use crate::error::{Error, ErrorKind, Result};

/// What a draw's place held before, where it now holds the draw.
struct Piece<'a> {
    occurrence: &'a Occurrence,
    text: String,
}

/// Why a generated value cannot be kept.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    OtherForm,
    Untraceable,
    Shared,
}

#[derive(Default)]
pub(super) struct Recall {
    pub choices: Choices,
    /// Whether a certificate is left out of the choices because of its age.
    pub renews: bool,
    /// Texts that must be in their places after the next render.
    expected: Vec<(Place, String)>,
    losses: BTreeMap<Place, Loss>,
}

impl Recall {
    pub fn find(request: &Request<'_>, first: &TracedRender, reach: &Reach, former: &EarlierValues<'_>) -> Self {
        let mut search = Search { first, reach, former, claimed: BTreeSet::new(), recall: Self::default() };
        let mut irreplaceable = Vec::new();
        for (position, draw) in first.trace.draws.iter().enumerate() {
            let occurrences = reach.of(position);
            let choice = match draw.kind {
                // An unused certificate must not ask a CA to sign whose key is not known.
                Kind::Certificate if occurrences.is_empty() => Choice::Give(draw.result.clone()),
                _ if occurrences.is_empty() || occurrences.iter().any(|it| request.regenerate.covers(&it.place)) => {
                    continue;
                }
                Kind::Certificate => {
                    let (choice, is_aged) = certificates::choose(position, first, reach, former);
                    search.recall.renews |= is_aged;
                    choice
                }
                Kind::Salted => Choice::Salted(search.salted(position)),
                Kind::Random | Kind::Key => {
                    irreplaceable.push(position);
                    continue;
                }
            };
            search.recall.choices.insert(draw.id.clone(), choice);
        }

        let pieces = search.pieces(&irreplaceable);
        for (position, pieces) in &pieces {
            search.choose_by_text(*position, pieces);
        }
        for position in irreplaceable.into_iter().filter(|position| !pieces.contains_key(position)) {
            search.choose_by_record(position);
        }
        search.recall
    }

    /// The places that hold something computed from a draw whose earlier value is not known.
    pub fn untraceable(&self) -> Vec<&Place> {
        self.losses.iter().filter(|(_, loss)| **loss == Loss::Untraceable).map(|(place, _)| place).collect()
    }

    /// Fails if `traced` would replace a generated value. The places in `adopted` have been given their old checksums.
    pub fn verify(&self, traced: &TracedRender, former: &EarlierValues<'_>, adopted: &BTreeSet<Place>) -> Result<()> {
        let now = |place| traced.secrets().get(place);
        let mut losses: BTreeMap<&Place, Loss> = self.losses.iter().map(|(place, loss)| (place, *loss)).collect();
        for (place, text) in &self.expected {
            if now(place).is_some_and(|now| now.depth_of(text).is_none()) {
                losses.entry(place).or_insert(Loss::Shared);
            }
        }
        losses.retain(|place, loss| {
            let is_unchanged = now(place) == former.at(place).map(|(_, text)| text);
            !(is_unchanged || former.is_renamed(place) || *loss == Loss::Untraceable && adopted.contains(place))
        });

        let Some((place, loss)) = losses.first_key_value() else { return Ok(()) };
        let (key, reason) = (place.key.as_deref().unwrap_or_default(), loss.reason());
        let flags: Vec<String> = losses.keys().map(|place| format!("--regenerate {}", target_for(place))).collect();
        Err(Error::new(ErrorKind::Conflict, format!("the value of its key {key} cannot be kept, because {reason}"))
            .on(place.object.clone())
            .with_hint(format!(
                "set the current value in the values or settings, or replace it with {}",
                flags.join(" ")
            )))
    }
}

impl Loss {
    fn reason(self) -> &'static str {
        match self {
            Self::OtherForm => "the templates now generate a value of another length or form",
            Self::Untraceable => "the generated value that it was made from cannot be found in it",
            Self::Shared => "the templates now put one generated value where there were two different ones",
        }
    }
}

struct Search<'a> {
    first: &'a TracedRender,
    reach: &'a Reach,
    former: &'a EarlierValues<'a>,
    /// The positions of the remembered draws that have found their successors.
    claimed: BTreeSet<usize>,
    recall: Recall,
}

impl<'a> Search<'a> {
    /// The hashes or ciphertexts that the draw's places held. The one at its own position in the text comes first,
    /// since checking a hash is slow.
    fn salted(&self, position: usize) -> Vec<String> {
        let draw = &self.first.trace.draws[position];
        let find = |text: &Layers| match draw.function.as_str() {
            "encryptAES" => tokens::base64_runs(text, draw.text().len()),
            _ => tokens::bcrypt_hashes(text),
        };
        let mut candidates = Vec::new();
        for (occurrence, old) in self.old_texts(position) {
            let mut found = find(old);
            let new = self.first.everything().get(&occurrence.place).map(find).unwrap_or_default();
            let rank = new.iter().position(|token| draw.text().ends_with(token)).unwrap_or(0).min(found.len());
            found.rotate_left(rank);
            candidates.extend(found);
        }
        let remembered = self.unclaimed(position).map(|(_, remembered)| remembered.value.clone());
        let unseen: Vec<String> = remembered.filter(|it| !candidates.iter().any(|seen| it.ends_with(seen))).collect();
        [candidates, unseen].concat()
    }

    /// Finds what stood in the place of each draw. The best matches choose first, and no text is taken twice.
    fn pieces(&self, positions: &[usize]) -> BTreeMap<usize, Vec<Piece<'a>>> {
        let mut pieces = BTreeMap::<usize, Vec<Piece<'a>>>::new();
        let mut matches = Vec::new();
        for &position in positions {
            let draw = &self.first.trace.draws[position];
            for (occurrence, old) in self.old_texts(position) {
                let (Some(span), Some(new)) = (&occurrence.span, self.first.secrets().get(&occurrence.place)) else {
                    continue;
                };
                if draw.kind == Kind::Key {
                    let text = key_at_same_position(draw, new, old);
                    text.into_iter()
                        .for_each(|text| pieces.entry(position).or_default().push(Piece { occurrence, text }));
                    continue;
                }
                let (old, unknown) = (old.get(span.depth), self.reach.ranges_in(&occurrence.place, span.depth));
                for found in align::matches(new.get(span.depth), &span.range, &unknown, old) {
                    let text = &old[found.range.clone()];
                    // Where the draws are on record, a line that is only similar must hold one of them.
                    let is_drawn =
                        || self.unclaimed(position).any(|(_, it)| positions_within(&it.value, text).is_some());
                    if found.has_same_label || !self.former.is_recorded(&occurrence.place) || is_drawn() {
                        matches.push((found, position, span.depth, Piece { occurrence, text: text.to_owned() }));
                    }
                }
            }
        }

        matches.sort_by_key(|(found, ..)| std::cmp::Reverse((found.has_same_label, found.score)));
        let mut taken = Vec::<(&Place, usize, Range<usize>)>::new();
        for (align::Match { range, .. }, position, depth, piece) in matches {
            let place = &piece.occurrence.place;
            let overlaps = |other: &Range<usize>| other.start < range.end && range.start < other.end;
            let is_taken = taken.iter().any(|(at, deep, other)| (*at, *deep) == (place, depth) && overlaps(other));
            let is_found = pieces.get(&position).into_iter().flatten().any(|it| it.occurrence.place == *place);
            if !is_taken && !is_found {
                taken.push((place, depth, range));
                pieces.entry(position).or_default().push(piece);
            }
        }
        pieces
    }

    fn choose_by_text(&mut self, position: usize, pieces: &[Piece<'_>]) {
        let draw = &self.first.trace.draws[position];
        let Some(piece) = pieces.iter().rev().max_by_key(|piece| piece.text.len()) else { return };
        let has_drawn_input = self.reach.has_drawn_input(position);
        let remembered = (self.unclaimed(position).find(|(_, it)| it.value == piece.text))
            .or_else(|| self.unclaimed(position).find(|(_, it)| positions_within(&it.value, &piece.text).is_some()));
        let (value, is_wanted) = match remembered {
            Some((index, remembered)) => {
                self.claimed.insert(index);
                (remembered.value.clone(), remembered.call == draw.signature(has_drawn_input))
            }
            // A password that the user no longer gives is still the one that the database has.
            None => (self.with_piece(draw, piece), self.former.was_given(&piece.text)),
        };
        if !(is_wanted || draw.could_give(&value, has_drawn_input)) {
            self.recall.losses.insert(piece.occurrence.place.clone(), Loss::OtherForm);
            return;
        }
        self.recall.choices.insert(draw.id.clone(), Choice::Give(draw.result_from(&value)));
        for Piece { occurrence, text } in pieces {
            let needle = tokens::last_full_line(text).filter(|_| draw.kind == Kind::Key).unwrap_or(text);
            self.recall.expected.push((occurrence.place.clone(), needle.to_owned()));
        }
    }

    /// A result of `draw` that gives `piece`. Where the output has only a part of the draw, the rest stays as drawn.
    fn with_piece(&self, draw: &Draw, piece: &Piece<'_>) -> String {
        let drawn = draw.text();
        let shown = |Span { depth, range }: &Span| {
            self.first.secrets().get(&piece.occurrence.place)?.get(*depth).get(range.clone())
        };
        let part = piece.occurrence.span.as_ref().and_then(shown).filter(|part| part.len() < drawn.len());
        let positions = part.filter(|part| part.len() == piece.text.len()).and_then(|it| positions_within(&drawn, it));
        let Some(positions) = positions.filter(|_| draw.kind == Kind::Random) else { return piece.text.clone() };
        let mut bytes = drawn.into_bytes();
        positions.into_iter().zip(piece.text.bytes()).for_each(|(at, byte)| bytes[at] = byte);
        String::from_utf8(bytes).unwrap_or_default()
    }

    /// For a draw that was not found in the old text, because it is hashed there or its line has changed too much.
    fn choose_by_record(&mut self, position: usize) {
        let draw = &self.first.trace.draws[position];
        let old: Vec<&Occurrence> = self.old_texts(position).map(|(occurrence, _)| occurrence).collect();
        let Some(occurrence) = old.first() else { return };
        let left: Vec<_> = self.unclaimed(position).collect();
        let is_hidden = old.iter().all(|occurrence| occurrence.span.is_none());
        let is_alone = left.len() == 1 && self.reach.places().filter(|place| **place == occurrence.place).count() == 1;
        let signature = draw.signature(self.reach.has_drawn_input(position));

        if let Some((index, remembered)) = left.iter().find(|(_, it)| (is_hidden || is_alone) && it.call == signature) {
            self.claimed.insert(*index);
            self.recall.choices.insert(draw.id.clone(), Choice::Give(draw.result_from(&remembered.value)));
            return;
        }
        // With the same chart, one line among several that comes as another goes is the user's change of accounts.
        let is_new = left.is_empty() || !is_hidden && !is_alone && self.former.has_same_chart();
        for occurrence in old.into_iter().filter(|it| !(is_new && self.former.is_recorded(&it.place))) {
            let has_other_call = !left.is_empty() && left.iter().all(|(_, it)| it.call != signature);
            let loss = if has_other_call { Loss::OtherForm } else { Loss::Untraceable };
            self.recall.losses.insert(occurrence.place.clone(), loss);
        }
    }

    /// Each place of the draw that existed before, with the text that it had.
    fn old_texts(&self, position: usize) -> impl Iterator<Item = (&'a Occurrence, &'a Layers)> + use<'a> {
        let former = self.former;
        self.reach.of(position).iter().filter_map(move |occurrence| Some((occurrence, former.at(&occurrence.place)?.1)))
    }

    /// The remembered draws of the same kind that reached one of this draw's places, and have no successor yet.
    fn unclaimed(&self, position: usize) -> impl Iterator<Item = (usize, &'a Remembered)> + use<'a> {
        let (former, kind) = (self.former, self.first.trace.draws[position].kind);
        let places: Vec<&Place> =
            self.reach.of(position).iter().filter_map(|it| Some(former.at(&it.place)?.0)).collect();
        let is_related =
            |it: &Remembered| it.kind() == Some(kind) && places.iter().any(|place| it.places.contains(place));
        let all = former.remembered.iter().copied().enumerate();
        Vec::from_iter(all.filter(|(index, remembered)| !self.claimed.contains(index) && is_related(remembered)))
            .into_iter()
    }
}

/// The key in `old` that is where `draw` is in `new`, if both have as many keys.
fn key_at_same_position(draw: &Draw, new: &Layers, old: &Layers) -> Option<String> {
    let (new, mut old) = (tokens::private_keys(new), tokens::private_keys(old));
    let rank = new.iter().position(|key| *key == draw.text()).filter(|_| new.len() == old.len())?;
    Some(old.swap_remove(rank))
}
