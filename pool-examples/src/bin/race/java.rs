//! The JDK's side of the race, in a process of its own.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::workload::{BOUND, Workload};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin/race/Race.java");

/// Median nanoseconds for each task.
#[derive(Clone, Copy)]
pub(crate) struct JavaTimes {
    pub(crate) thread_pool: f64,
    /// It has no bounded form.
    pub(crate) fork_join: Option<f64>,
}

/// Running a source file takes a compiler, which a bare runtime lacks.
pub(crate) fn is_installed() -> bool {
    Command::new("javac").arg("-version").output().is_ok_and(|output| output.status.success())
}

/// `None` for the workloads in which the pool's own cost does not show.
pub(crate) fn run(workload: Workload, workers: usize, rounds: usize) -> Result<Option<JavaTimes>> {
    if matches!(workload, Workload::Work | Workload::Sleepers | Workload::Trickle) {
        return Ok(None);
    }
    let workers = workload.workers(workers);
    let numbers = [workload.tasks(), workload.producers(), workers, BOUND, rounds];
    let output = Command::new("java")
        .args(["-Xms1g", SOURCE, &workload.to_string()])
        .args(numbers.map(|number| number.to_string()))
        .stderr(Stdio::inherit())
        .output()
        .context("starting java (--no-java leaves it out)")?;
    ensure!(output.status.success(), "java failed with {}", output.status);
    let text = String::from_utf8(output.stdout)?;
    let times: Vec<f64> = text.lines().map(str::parse).collect::<Result<_, _>>()?;
    let [thread_pool, ref rest @ ..] = times[..] else { bail!("java printed no time") };
    Ok(Some(JavaTimes { thread_pool, fork_join: rest.first().copied() }))
}
