//! Measurements other than throughput. Each prints a Markdown table.

mod cold_start;
mod latency;
mod scale;
mod timers;

#[derive(Clone, Copy, clap::Subcommand)]
pub(crate) enum Study {
    /// A burst of sleeping tasks on pools that have no threads yet
    ColdStart,
    /// Time from submission to start, under three loads
    Latency,
    /// Cost per task with ten times the tasks, the workers and the backlog
    Scale,
    /// Cost of scheduling and cancelling a timer among many
    Timers,
}

impl Study {
    pub(crate) fn run(self, rounds: usize) {
        match self {
            Self::ColdStart => cold_start::run(rounds),
            Self::Latency => latency::run(rounds),
            Self::Scale => scale::run(rounds),
            Self::Timers => timers::run(rounds),
        }
    }
}
