//! Counts the locks that have not been released yet. A dropped run releases its lock in the background.

use std::sync::Arc;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Unfinished {
    own: Arc<watch::Sender<()>>,
    whole: Option<Arc<watch::Sender<()>>>,
}

/// Counts until it is dropped.
pub(crate) struct Token {
    _counted: Vec<watch::Receiver<()>>,
}

impl Unfinished {
    /// A count for one run, whose locks count here too.
    pub fn part(&self) -> Self {
        Self { own: Arc::default(), whole: Some(self.own.clone()) }
    }

    pub fn token(&self) -> Token {
        Token { _counted: self.whole.iter().chain([&self.own]).map(|count| count.subscribe()).collect() }
    }

    pub async fn finished(&self) {
        self.own.closed().await;
    }
}
