//! Parses a chart's templates. For a large chart, a second thread works ahead.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashMap;

use super::{Chart, File, functions};
use deployer_core::error::Result;
use deployer_core::{threads, yaml};
use deployer_gotemplate::{FileParser, ParsedFile, Templates, text_of};

/// The second thread stops after this much text, because it may be parsing subcharts that nothing is going to use.
const MOST_BYTES_AHEAD: usize = 4 << 20;

/// The template files of a chart and its subcharts, as far as they have been parsed.
pub(super) struct Parsing {
    parser: Arc<FileParser>,
    /// The outcome for each file, by the file's address. Whichever thread gets to a file first parses it.
    outcomes: HashMap<usize, OnceLock<Option<ParsedFile>>>,
    is_finished: AtomicBool,
}

/// Runs `work`, while another thread starts to parse the templates that `work` is going to ask for.
///
/// That thread starts with the top chart, because it is not known yet which subcharts are enabled. A render asks for
/// the deepest files first, so the two threads meet in the middle.
pub(super) fn with_parsing<T>(chart: &Chart, work: impl FnOnce(&Parsing) -> T) -> T {
    let mut files = Vec::new();
    add_templates_of(chart, &mut files);
    let parsing = Parsing::new(&files);
    let here = || {
        let outcome = work(&parsing);
        parsing.is_finished.store(true, Ordering::Relaxed);
        outcome
    };
    let ahead = || {
        let mut bytes = 0;
        for file in &files {
            bytes += file.size();
            if bytes > MOST_BYTES_AHEAD || parsing.is_finished.load(Ordering::Relaxed) {
                break;
            }
            parsing.parsed(file);
        }
    };
    threads::join(files.iter().map(|file| file.size()).sum(), here, ahead).0
}

impl Parsing {
    fn new(files: &[&File]) -> Self {
        Self {
            parser: Arc::new(FileParser::new(functions::for_charts)),
            outcomes: files.iter().map(|file| (address_of(file), OnceLock::new())).collect(),
            is_finished: AtomicBool::new(false),
        }
    }

    /// Returns the templates of `files`, each of which comes with its name. Errors in other files do not matter.
    pub fn finish<'a>(&self, files: impl Iterator<Item = (impl AsRef<str>, &'a File)>) -> Result<Templates> {
        let mut templates = Templates::with_parser(self.parser.clone());
        for (name, file) in files {
            let name = name.as_ref();
            match self.parsed(file) {
                Some(parsed) => templates.add(name, parsed)?,
                // The error has to use the file's name in this render, which depends on aliases.
                None => templates.add(name, &parse(&self.parser, name, file)?)?,
            }
        }
        self.is_finished.store(true, Ordering::Relaxed);
        Ok(templates)
    }

    fn parsed(&self, file: &File) -> Option<&ParsedFile> {
        self.outcomes.get(&address_of(file))?.get_or_init(|| parse(&self.parser, &file.name, file).ok()).as_ref()
    }
}

impl Chart {
    /// Fails if one of its own templates does not parse, which no values can cure. Subcharts may be switched off.
    pub fn check_syntax(&self) -> Result<()> {
        let files = self.templates().map(|file| (format!("{}/{}", self.name(), file.name), file));
        Parsing::new(&[]).finish(files).map(drop)
    }
}

fn add_templates_of<'a>(chart: &'a Chart, files: &mut Vec<&'a File>) {
    files.extend(chart.templates());
    chart.subcharts.iter().for_each(|subchart| add_templates_of(subchart, files));
}

fn address_of(file: &File) -> usize {
    std::ptr::from_ref(file).addr()
}

fn parse(parser: &FileParser, name: &str, file: &File) -> Result<ParsedFile> {
    let data = file.read()?;
    // Without a mark of UTF-16, a template is taken as bytes, as in Helm.
    let source = match Encoding::for_bom(&data) {
        Some((encoding, _)) if encoding != UTF_8 => yaml::decode(&data, name)?,
        _ => text_of(&data),
    };
    parser.parse(name, &source)
}
