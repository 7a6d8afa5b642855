//! `Latency`.

use std::thread::sleep;
use std::time::Duration;

use pool_executors::{Latency, Metrics, fixed, single};

use crate::support::{Gate, no_hang, quiet_panic};

#[test]
fn every_run_on_every_worker_is_recorded_panics_included() {
    no_hang(|| {
        let (latency, gate) = (Latency::new(), Gate::new());
        assert_eq!(latency.run_time().percentile(99.0), Duration::ZERO);
        let pool = fixed(3).hooks(latency.clone()).build().unwrap();
        (0..3).for_each(|_| pool.execute(gate.meeting(3)).unwrap());
        pool.execute(|| quiet_panic("no")).unwrap();
        pool.close();
        assert_eq!((latency.queue_time().count(), latency.run_time().count()), (4, 4));
    });
}

#[test]
fn a_wait_and_a_run_are_timed_beside_another_hook_that_times_them() {
    no_hang(|| {
        let (latency, gate, held) = (Latency::new(), Gate::new(), Duration::from_millis(20));
        let pool = single().hooks((latency.clone(), Metrics::new())).build().unwrap();
        pool.execute(gate.task()).unwrap();
        pool.execute(|| ()).unwrap();
        gate.await_arrivals(1);
        sleep(held);
        gate.open();
        pool.close();
        assert!(latency.run_time().percentile(100.0) >= held);
        assert!(latency.queue_time().percentile(100.0) >= held);
    });
}
