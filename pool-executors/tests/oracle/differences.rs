//! The only places where the replay expects something other than what Java did. Each demands our
//! documented answer instead, and the pool must still look like Java's afterwards.

use crate::recording::{Setup, Sizes};

/// How often each difference came up.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Differences {
    /// After shutdown, three of Java's policies drop the task and report success. We hand it back.
    pub(crate) refused_after_shutdown: usize,
    /// Java's discard-oldest on a handoff queue overflows the stack. We hand the task back.
    pub(crate) nothing_to_evict: usize,
    /// Java accepts a maximum that an unbounded queue never lets it reach. We refuse it.
    pub(crate) unreachable_max: usize,
}

impl Differences {
    /// Our outcome for a step at which Java's was `java`.
    pub(crate) fn outcome(&mut self, setup: Setup, running: bool, java: &'static str) -> &str {
        let count = match (java, setup.policy) {
            ("dropped", "caller-runs" | "discard" | "discard-oldest") if !running => {
                &mut self.refused_after_shutdown
            }
            ("overflow", "discard-oldest") if setup.queue == "handoff" => {
                &mut self.nothing_to_evict
            }
            _ => return java,
        };
        *count += 1;
        "rejected"
    }

    /// If we must refuse these sizes though Java took them, the sizes that Java has in effect.
    pub(crate) fn sizes(&mut self, setup: Setup, Sizes { core, max }: Sizes) -> Option<Sizes> {
        let reachable = core.max(1);
        (setup.queue == "unbounded" && max > reachable).then(|| {
            self.unreachable_max += 1;
            Sizes { core, max: reachable }
        })
    }
}
