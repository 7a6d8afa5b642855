//! How a fair queue divides the workers between two tenants that both want all of them.

use std::thread;
use std::time::{Duration, Instant};

use pool_executors::FairQueue;

use super::{Ledger, Request, Tenant, WORKERS, servers};

const SHORT: (Tenant, Duration) = (Tenant::Quiet, Duration::from_millis(2));
const LONG: (Tenant, Duration) = (Tenant::Noisy, Duration::from_millis(20));
const MEASURED: Duration = Duration::from_secs(3);

pub(super) fn run() {
    println!(
        "\nShares of worker time, for tenants with tasks of {:?} and {:?}.\n",
        SHORT.1, LONG.1
    );
    println!("| Weights | Due | Measured |\n| --- | ---: | ---: |");
    for (short, long) in [(1, 1), (3, 1), (1, 3)] {
        let due = 100.0 * f64::from(short) / f64::from(short + long);
        let [got_short, got_long] = measure(short, long);
        let rest = 100.0 - due;
        println!(
            "| {short} : {long} | {due:.0}% : {rest:.0}% | {got_short:.1}% : {got_long:.1}% |"
        );
    }
}

fn measure(short: u32, long: u32) -> [f64; 2] {
    let pool = servers::pool(FairQueue::unbounded().weight(SHORT.0, short).weight(LONG.0, long));
    let ledger = Ledger::default();
    for (tenant, work) in [SHORT, LONG] {
        let request = Request { tenant, arrived: Instant::now() };
        // More than it could run if it had every worker.
        for _ in 0..2 * WORKERS * MEASURED.div_duration_f64(work) as usize {
            pool.task().tenant(tenant).execute(ledger.task(request, work)).unwrap();
        }
    }
    let from = Instant::now();
    thread::sleep(MEASURED);
    pool.shutdown_now();
    pool.close();
    [SHORT.0, LONG.0].map(|tenant| ledger.share(tenant, &(from..from + MEASURED)))
}
