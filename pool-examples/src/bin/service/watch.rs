//! Applying the file when it is saved.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use anyhow::ensure;

use crate::log;
use crate::pools::Pools;
use crate::settings::{Settings, cannot_use, read};

const PERIOD: Duration = Duration::from_millis(200);

/// Keeps `pools` in step with the file, whose `text` gave the settings `at_start`.
///
/// It reads the path again and again, because the system's file events follow a folder and not a
/// path: they fall silent once any link or folder on the way to the file has been replaced.
pub(crate) fn reload_on_save(
    file: PathBuf,
    text: String,
    at_start: Settings,
    pools: Arc<Pools>,
) -> io::Result<()> {
    let mut seen = Ok(text);
    thread::Builder::new().name("reload".into()).spawn(move || {
        loop {
            thread::sleep(PERIOD);
            let now = read(&file).map_err(|error| format!("{error:#}"));
            if now == seen {
                continue;
            }
            match now.as_ref().map(|text| reload(text, &at_start, &pools)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => log(format_args!("{}: {error}", cannot_use(&file))),
                Err(unreadable) => log(unreadable),
            }
            seen = now;
        }
    })?;
    Ok(())
}

fn reload(text: &str, at_start: &Settings, pools: &Pools) -> anyhow::Result<()> {
    let newer = Settings::parse(text)?;
    // Like a pool, a section that is left out stays as it is: the file may be half saved.
    ensure!(
        newer.database.is_none() || newer.database == at_start.database,
        "[database] cannot change while the service runs; put it back, or restart"
    );
    let changes = pools.reload(&newer.pools)?;
    if changes.is_empty() {
        log("reloaded: no changes");
    }
    changes.iter().for_each(|change| log(format_args!("reloaded: {change}")));
    Ok(())
}
