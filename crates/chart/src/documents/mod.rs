//! Cuts what templates print into documents, and sorts them into manifests and hooks.

mod excerpt;
mod head;
mod listing;

pub(super) use excerpt::excerpt;
use head::Head;
pub use listing::{Listing, keep_templates};

use deployer_core::error::{Error, Location, Result};
use deployer_core::manifest::{self, Document, Rendered, install_rank};
use deployer_core::mask::Masker;
use deployer_core::threads;

const NO_VALUE: &str = "<no value>";
pub const HOOK_EVENTS: [&str; 10] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
    "test",
    "test-success",
];

/// Helm prints a missing value as nothing.
pub(super) fn without_missing_values(text: String) -> String {
    if memchr::memmem::find(text.as_bytes(), NO_VALUE.as_bytes()).is_some() { text.replace(NO_VALUE, "") } else { text }
}

/// Adds the documents of each named output, in the order of installation: by kind, then by template.
pub(super) fn sort_into(
    rendered: &mut Rendered,
    mut outputs: Vec<(&str, String)>,
    masker: impl Fn() -> Masker,
) -> Result<()> {
    outputs.sort_unstable_by_key(|(source, _)| *source);
    let documents =
        outputs.iter().flat_map(|(source, output)| split(output).into_iter().map(move |text| (*source, output, text)));
    let (documents, bytes) = (Vec::from_iter(documents), outputs.iter().map(|(_, output)| output.len()).sum());
    let read = threads::try_map(bytes, &documents, |&(source, output, text)| {
        let Head { kind, hook } = Head::read(text, source).map_err(|error| (error, source, output, text))?;
        let mut document = Document::new(source.to_owned(), text.to_owned());
        document.kind = kind;
        Ok((document, hook))
    });
    let read = read.map_err(|(error, source, output, text)| {
        let masker = masker();
        note_secrets(outputs.iter().map(|(_, output)| output), &masker);
        explain(&error, source, output, text, &masker)
    })?;
    for (document, hook) in read {
        let Some(hook) = hook else {
            rendered.manifests.push(document);
            continue;
        };
        let events: Vec<_> = hook.split(',').map(|event| event.trim().to_lowercase()).collect();
        match events.iter().find(|event| !HOOK_EVENTS.contains(&event.as_str())) {
            Some(event) => rendered
                .warnings
                .push(format!("{}: an object is left out, as {event:?} is not a hook", document.source)),
            None => rendered.hooks.push(document.with_test(events.iter().any(|event| event.starts_with("test")))),
        }
    }
    for documents in [&mut rendered.manifests, &mut rendered.hooks] {
        documents.sort_by_cached_key(|document| (install_rank(&document.kind), document.kind.clone()));
    }
    Ok(())
}

/// Tells `masker` of the Secrets that can be read in what templates have printed.
pub(super) fn note_secrets<'a>(outputs: impl Iterator<Item = &'a String>, masker: &Masker) {
    let documents = outputs.flat_map(|output| split(output)).filter(|text| excerpt::holds_secret(text));
    let objects = documents.flat_map(|text| manifest::parse_stored(text, "").unwrap_or_default());
    objects.for_each(|object| masker.add_object(&object.body));
}

/// Cuts at every line that begins with `---`, as Helm does. White space around a cut is dropped, but at the very end
/// it stays. So does a `---` that follows another at once.
fn split(text: &str) -> Vec<&str> {
    let is_blank = |c: char| c.is_ascii_whitespace();
    let text = text.trim_start();
    let mut rest = text.strip_prefix("---").map_or(text, |rest| rest.trim_start_matches(is_blank));
    let mut documents = Vec::new();
    let separator = memchr::memmem::Finder::new("\n---");
    while let Some(at) = separator.find(rest.as_bytes()) {
        documents.push(rest[..at].trim_end_matches(is_blank).trim_start());
        rest = rest[at + separator.needle().len()..].trim_start_matches(is_blank);
    }
    documents.push(rest.trim_start());
    documents.retain(|document| !document.is_empty());
    documents
}

/// Places a fault in `document` within all that the template printed.
fn explain(error: &Error, source: &str, output: &str, document: &str, masker: &Masker) -> Error {
    let start = document.as_ptr().addr() - output.as_ptr().addr();
    let lines_before = output[..start].matches('\n').count();
    let line = error.location().and_then(Location::line).unwrap_or(1);
    let message = format!("line {} of what the template printed: {}", lines_before + line, error.message());
    // A stray `---` in a Secret's value makes documents of its parts, so the whole output decides.
    let explained = Error::new(error.kind(), message).at(Location::new(source)).with_detail(excerpt(
        &masker.mask(output),
        lines_before + line,
        excerpt::holds_secret(output),
    ));
    error.hint().into_iter().fold(masker.mask_error(explained), Error::with_hint)
}
