//! Applying the file when it is saved.

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Context;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::pools::Pools;
use crate::{cannot_use, log, read};

/// Reloads `pools`, which were built from `text`, until the watcher is dropped.
pub(crate) fn reload_on_save(
    file: PathBuf,
    text: String,
    pools: Arc<Pools>,
) -> anyhow::Result<RecommendedWatcher> {
    let (sender, events) = mpsc::channel();
    // Changes only, or our own reads would be events.
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(sender, config)?;
    // Editors replace the file, so watch its folder, and its target's if it is a link.
    for path in [path::absolute(&file)?, file.canonicalize()?] {
        let folder = path.parent().context("a file is in a folder")?;
        watcher
            .watch(folder, RecursiveMode::NonRecursive)
            .with_context(|| format!("cannot watch {}", folder.display()))?;
    }

    thread::Builder::new().name("reload".into()).spawn(move || {
        let mut seen = Ok(text);
        // Looks first, since the file may have been saved before the watch began. Whether an event
        // concerns the file is told by its text, which also serves for a swapped link.
        loop {
            let now = read(&file).map_err(|error| format!("{error:#}"));
            if now != seen {
                match &now {
                    Ok(text) => reload(&pools, &file, text),
                    Err(problem) => log(problem),
                }
                seen = now;
            }
            match events.recv() {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => log(format_args!("while watching {}: {error}", file.display())),
                Err(mpsc::RecvError) => break,
            }
        }
    })?;
    Ok(watcher)
}

fn reload(pools: &Pools, file: &Path, text: &str) {
    match pools.reload(text) {
        Ok(changes) if changes.is_empty() => log("reloaded: no changes"),
        Ok(changes) => changes.iter().for_each(|change| log(format_args!("reloaded: {change}"))),
        Err(error) => log(format_args!("{}: {error}", cannot_use(file))),
    }
}
