//! How far a `map` reads ahead. Its *window* is the most tasks that it may have in flight.
//!
//! Short items need a wide window, so that the consumer can sleep through many of them rather than
//! be woken for each. Long or blocking ones gain nothing from it, and each may hold much memory.
//!
//! The window counts tasks, so here a chunk is one item.

use std::time::{Duration, Instant};

const WIDEST: usize = 1024;

/// The window widens while a full window of items takes less than this time. It narrows when that
/// takes four times as long or more.
const SPAN: Duration = Duration::from_millis(1);

/// The clock is read at least once in this many results.
const SAMPLE: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Window {
    size: usize,
    narrowest: usize,
    widest: usize,
    sample_began: Option<Instant>,
    sampled: usize,
    /// How long a full window of items takes, at the rate of the latest sample. `None` if that is
    /// four times `SPAN` or more, or if there has been no sample.
    span: Option<Duration>,
}

impl Window {
    pub(super) fn exactly(size: usize) -> Self {
        Self { size, narrowest: size, widest: size, sample_began: None, sampled: 0, span: None }
    }

    /// The default window. It widens to a quarter of a bounded queue at most. If it filled the
    /// queue, the policy might drop other submitters' tasks.
    pub(super) fn for_pool(max_size: usize, queue_capacity: Option<usize>) -> Self {
        let narrowest = (4 * max_size).clamp(1, WIDEST);
        let widest = queue_capacity.map_or(WIDEST, |slots| (slots / 4).clamp(narrowest, WIDEST));
        Self { widest, ..Self::exactly(narrowest) }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// How long the whole window should take, if its items have been short.
    pub(super) fn span(&self) -> Option<Duration> {
        self.span
    }

    /// Counts a result that is about to be taken.
    #[inline]
    pub(super) fn count(&mut self, now: impl FnOnce() -> Instant) {
        if self.sample_began.is_none() || self.sampled >= self.size.min(SAMPLE) {
            self.adjust(now());
        }
        self.sampled += 1;
    }

    fn adjust(&mut self, now: Instant) {
        let Some(began) = self.sample_began.replace(now) else { return };
        let span = (now - began).mul_f64(self.size as f64 / self.sampled as f64);
        self.sampled = 0;
        self.span = Some(span).filter(|&span| span < 4 * SPAN);
        if span < SPAN {
            self.size = self.size.saturating_mul(2).min(self.widest);
        } else if self.span.is_none() {
            self.size = (self.size / 4).max(self.narrowest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_after(window: &mut Window, items: u32, each: Duration) -> usize {
        let began = window.sample_began.unwrap_or_else(Instant::now);
        (0..items).for_each(|item| window.count(|| began + each * item));
        window.size()
    }

    #[test]
    fn it_widens_only_while_items_are_short() {
        let mut window = Window::for_pool(2, None);
        assert_eq!(size_after(&mut window, 1_000, Duration::from_micros(200)), 8);
        assert_eq!(size_after(&mut window, 1_000, Duration::from_nanos(500)), WIDEST);
        assert_eq!(size_after(&mut window, 300, Duration::from_millis(1)), 8);
    }

    #[test]
    fn it_keeps_to_an_explicit_size_and_to_a_quarter_of_a_bounded_queue() {
        assert_eq!(size_after(&mut Window::exactly(3), 1_000, Duration::ZERO), 3);
        assert_eq!(size_after(&mut Window::for_pool(2, Some(100)), 1_000, Duration::ZERO), 25);
        assert_eq!(size_after(&mut Window::for_pool(2, Some(0)), 1_000, Duration::ZERO), 8);
    }
}
