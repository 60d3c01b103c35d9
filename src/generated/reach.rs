//! Finds where in the output each draw ends up.
//!
//! Most draws are there as they are, or in base64. The others are varied, to see which Secrets change with them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::draw::{Draw, Kind};
use super::layers::Layers;
use super::places::Place;
use super::script::{Mode, Script, TracedRender};
use super::tokens;
use crate::error::{Error, ErrorKind, Result};
use crate::gotemplate::sprig::crypto::Pair;

/// Each draw that is varied alone costs a render.
const MOST_PROBES: usize = 1000;

/// A place that a draw reaches.
pub(super) struct Occurrence {
    pub place: Place,
    /// Absent if the text there is computed from the draw, as a checksum is.
    pub span: Option<Span>,
}

/// Where in a place's text the draw is, whole or in part, in any case.
#[derive(Clone)]
pub(super) struct Span {
    pub depth: usize,
    pub range: Range<usize>,
}

pub(super) struct Reach {
    /// For each draw of the first render.
    occurrences: Vec<Vec<Occurrence>>,
    /// The draws whose arguments depend on other draws.
    with_drawn_input: BTreeSet<usize>,
}

impl Reach {
    pub fn find(script: &Script<'_>, first: &TracedRender) -> Result<Self> {
        let draws = &first.trace.draws;
        let occurrences = draws.iter().map(|draw| search(draw, first)).collect();
        let mut reach = Self { occurrences, with_drawn_input: BTreeSet::new() };
        if draws.is_empty() || first.secrets().0.is_empty() {
            return Ok(reach);
        }
        let known: BTreeSet<Place> = reach.places().cloned().collect();
        // Charts use certificates as they are.
        let (seen, unseen): (Vec<usize>, Vec<usize>) = (0..draws.len())
            .filter(|position| draws[*position].kind != Kind::Certificate)
            .partition(|position| !reach.of(*position).is_empty());
        reach.probe_group(script, first, &unseen, &BTreeSet::new())?;
        reach.probe_group(script, first, &seen, &known)?;
        Ok(reach)
    }

    pub fn of(&self, position: usize) -> &[Occurrence] {
        &self.occurrences[position]
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.occurrences.iter().flatten().map(|occurrence| &occurrence.place)
    }

    pub fn has_drawn_input(&self, position: usize) -> bool {
        self.with_drawn_input.contains(&position)
    }

    /// Where the text of `place` holds draws, at one depth.
    pub fn ranges_in(&self, place: &Place, depth: usize) -> Vec<Range<usize>> {
        let here = self.occurrences.iter().flatten().filter(|occurrence| occurrence.place == *place);
        here.filter_map(|it| it.span.clone()).filter(|span| span.depth == depth).map(|span| span.range).collect()
    }

    /// Varies all of `group` at once. Only if that changes a place that is not `known` is each varied alone.
    fn probe_group(
        &mut self,
        script: &Script<'_>,
        first: &TracedRender,
        group: &[usize],
        known: &BTreeSet<Place>,
    ) -> Result<()> {
        if group.is_empty() {
            return Ok(());
        }
        let together = script.probe(first, group, Mode::Probe)?;
        let has_other_args = |draw: &Draw| together.trace.find(draw).is_some_and(|other| !draw.has_args(&other.args));
        let draws = &first.trace.draws;
        self.with_drawn_input.extend((0..draws.len()).filter(|position| has_other_args(&draws[*position])));
        if first.secrets().changed_in(together.secrets()).all(|(place, ..)| known.contains(place)) {
            return Ok(());
        }
        if group.len() > MOST_PROBES {
            let message = format!("the chart computes its Secrets from more than {MOST_PROBES} generated values");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        for &position in group {
            let alone = script.probe(first, &[position], Mode::Probe)?;
            let occurrences = &mut self.occurrences[position];
            for (place, text, varied) in first.secrets().changed_in(alone.secrets()) {
                if occurrences.iter().all(|occurrence| occurrence.place != *place) {
                    occurrences
                        .push(Occurrence { place: place.clone(), span: changed_span(&draws[position], text, varied) });
                }
            }
        }
        Ok(())
    }
}

/// The places that hold the result of `draw` as it is.
///
/// Outside Secrets, random text is meant to change, as in a Job's name. A certificate or a hash never is.
fn search(draw: &Draw, traced: &TracedRender) -> Vec<Occurrence> {
    let Some(needle) = draw.needle() else { return Vec::new() };
    let key = Pair::of(&draw.result).and_then(|pair| tokens::last_full_line(&pair.key));
    let contents = if matches!(draw.kind, Kind::Random | Kind::Key) { traced.secrets() } else { traced.everything() };
    let sight = |(place, layers): (&Place, &Layers)| {
        let (needle, depth) = [&*needle].into_iter().chain(key).find_map(|it| Some((it, layers.depth_of(it)?)))?;
        let start = layers.get(depth).find(needle)?;
        Some(Occurrence { place: place.clone(), span: Some(Span { depth, range: start..start + needle.len() }) })
    };
    contents.0.iter().filter_map(sight).collect()
}

/// The part of `text` that changed with `draw`, if it consists of the draw's characters, as after `lower` or `trunc`.
fn changed_span(draw: &Draw, text: &Layers, varied: &Layers) -> Option<Span> {
    let drawn = Some(draw.text()).filter(|_| draw.kind == Kind::Random)?;
    let at_depth = |(depth, (text, varied)): (usize, (&str, &str))| {
        let same_start = text.bytes().zip(varied.bytes()).take_while(|(one, other)| one == other).count();
        let same_end = text.bytes().rev().zip(varied.bytes().rev()).take_while(|(one, other)| one == other).count();
        let range = same_start..text.len() - same_end;
        let part = text.get(range.clone()).filter(|part| !part.is_empty())?;
        positions_within(&drawn, part).map(|_| Span { depth, range })
    };
    text.iter().zip(varied.iter()).enumerate().filter_map(at_depth).last()
}

/// Which bytes of `whole` make up `part`, in order and in any case.
pub(super) fn positions_within(whole: &str, part: &str) -> Option<Vec<usize>> {
    if let Some(start) = whole.to_ascii_lowercase().find(&part.to_ascii_lowercase()) {
        return Some((start..start + part.len()).collect());
    }
    let mut rest = whole.bytes().enumerate();
    part.bytes().map(|wanted| rest.find(|(_, byte)| byte.eq_ignore_ascii_case(&wanted)).map(|(at, _)| at)).collect()
}
