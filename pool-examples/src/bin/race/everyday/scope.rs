//! Tasks that each write one borrowed slot.

use pool_executors::fixed;

use super::time;
use crate::contestant::Entry;
use crate::peers;

const TASKS: usize = 100_000;

pub(super) fn entries(workers: usize) -> Vec<Entry> {
    let pool = fixed(workers).build().unwrap();
    let (on_a_worker, in_place) = (peers::rayon(workers), peers::rayon(workers));
    vec![
        entry("ours", move |slots| {
            pool.scope(|scope| {
                for (n, slot) in slots.iter_mut().enumerate() {
                    scope.execute(move || *slot = n).unwrap();
                }
            });
        }),
        entry("rayon", move |slots| on_a_worker.scope(|scope| spawn_all(scope, slots))),
        entry("rayon in place", move |slots| {
            in_place.in_place_scope(|scope| spawn_all(scope, slots));
        }),
    ]
}

fn spawn_all<'scope>(scope: &rayon::Scope<'scope>, slots: &'scope mut [usize]) {
    for (n, slot) in slots.iter_mut().enumerate() {
        scope.spawn(move |_| *slot = n);
    }
}

fn entry(name: &'static str, fill: impl Fn(&mut [usize]) + 'static) -> Entry {
    Entry::of(name, move || {
        let mut slots = vec![usize::MAX; TASKS];
        let figure = time(TASKS, || fill(&mut slots));
        assert!(slots.into_iter().eq(0..TASKS));
        figure
    })
}
