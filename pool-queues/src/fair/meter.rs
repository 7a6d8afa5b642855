//! The time for which tenants are charged.

use crate::clock::Epoch;

/// Runs only while a task waits for a worker: time that nobody else wanted is free.
#[derive(Debug, Default)]
pub(super) struct Meter {
    latest_reading: i64,
    nanos: u64,
}

impl Meter {
    pub(super) fn now(&self) -> u64 {
        self.nanos
    }

    /// Takes a reading of an [`Epoch`], which may be older than the one before.
    pub(super) fn advance(&mut self, reading: i64, is_running: bool) {
        if reading > self.latest_reading {
            self.nanos += if is_running { reading.abs_diff(self.latest_reading) } else { 0 };
            self.latest_reading = reading;
        }
    }

    pub(super) fn read(&mut self, epoch: Epoch, is_running: bool) {
        self.advance(epoch.now(), is_running);
    }
}
