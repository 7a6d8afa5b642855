//! What a full pool does for its callers.
//!
//! Requests arrive at random, whether or not earlier ones have been answered. Tasks sleep, so all the
//! servers can run side by side, on the same arrivals and under the same noise.

mod ledger;
mod plot;
mod servers;
mod shares;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

use ledger::{Figures, Ledger, Request, Tenant};
use servers::Server;

const WORKERS: usize = 4;
const WORK: Duration = Duration::from_millis(10);
/// Tasks a second.
const CAPACITY: f64 = WORKERS as f64 / WORK.as_secs_f64();
/// How long a caller waits for its answer.
const DEADLINE: Duration = Duration::from_millis(250);
/// The shedding queues' target. Their interval is the default, 20 times this.
const TARGET: Duration = Duration::from_millis(25);

/// Arrivals, as multiples of the capacity. The noisy tenant sends all but the quiet one's part.
const LOADS: [f64; 6] = [0.5, 0.9, 1.2, 2.0, 3.0, 4.0];
const QUIET_LOAD: f64 = 0.1;

/// Long enough for the queues to fill and for shedding to begin.
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(6);

/// One server's figures, at each of the loads.
struct Curve {
    name: &'static str,
    points: Vec<Figures>,
}

pub(super) fn run(svg: &Path) {
    println!(
        "{WORKERS} workers and tasks of {WORK:?} serve {CAPACITY:.0} requests a second. Callers \
         wait {DEADLINE:?}, and shedding aims at {TARGET:?}.\n"
    );
    println!(
        "| Load | Server                | In time, /s | Late, /s | p99 wait, ms | Quiet in time | \
         Busy |\n| ---: | --- | ---: | ---: | ---: | ---: | ---: |"
    );
    let mut curves = Vec::from(servers::ALL.map(|(name, _)| Curve { name, points: Vec::new() }));
    for load in LOADS {
        for (Curve { name, points }, figures) in curves.iter_mut().zip(measure(load)) {
            let Figures { in_time, late, tail_wait, quiet_in_time, busy } = figures;
            println!(
                "| {load:3.1}x | {name:21} | {in_time:11.0} | {late:8.0} | {tail_wait:12.0} | \
                 {quiet_in_time:12.1}% | {busy:3.0}% |"
            );
            points.push(figures);
        }
    }
    shares::run();
    if let Err(error) = plot::draw(&curves, svg) {
        eprintln!("Error: drawing {}: {error}", svg.display());
        process::exit(1);
    }
    eprintln!("The chart is in {}.", svg.display());
}

fn measure(load: f64) -> Vec<Figures> {
    let servers = servers::ALL.map(|(_, start)| (start(), Ledger::default()));
    let from = Instant::now() + WARM_UP;
    let window = from..from + MEASURED;
    let mut random = fastrand::Rng::with_seed(1);
    let (mut next, mut sent) = (Instant::now(), Vec::new());
    // The load stays on until the last request that counts has had its time.
    while next < window.end + DEADLINE {
        next += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / (load * CAPACITY));
        thread::sleep(next.saturating_duration_since(Instant::now()));
        let tenant = if random.f64() < QUIET_LOAD / load { Tenant::Quiet } else { Tenant::Noisy };
        let request = Request { tenant, arrived: Instant::now() };
        sent.push(request);
        for (server, ledger) in &servers {
            server.send(request, ledger.task(request, WORK));
        }
    }
    let figures = |(server, ledger): (Server, Ledger)| {
        drop(server);
        ledger.figures(&sent, &window)
    };
    servers.into_iter().map(figures).collect()
}
