//! Reads `recording.txt`, whose first lines explain its format.

pub(crate) struct Scenario {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setup {
    pub(crate) seed: usize,
    pub(crate) queue: &'static str,
    pub(crate) capacity: usize,
    pub(crate) policy: &'static str,
    pub(crate) sizes: Sizes,
    pub(crate) keep_alive: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) core: usize,
    pub(crate) max: usize,
}

pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) outcome: &'static str,
    /// What the pool looked like once nothing moved.
    pub(crate) picture: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Submit(char),
    Release { task: char, panics: bool },
    Resize(Sizes),
    Prestart,
    Shutdown,
    ShutdownNow,
}

pub(crate) fn scenarios() -> impl Iterator<Item = Scenario> {
    let lines = include_str!("recording.txt").lines();
    lines.filter(|line| !line.starts_with('#')).map(|line| {
        let (setup, steps) = split(line, '|');
        Scenario { setup: parse_setup(setup), steps: steps.split('|').map(parse_step).collect() }
    })
}

fn parse_setup(text: &'static str) -> Setup {
    let fields: Vec<_> = text.split(' ').collect();
    let [seed, queue, capacity, policy, core, max, keep_alive] = fields[..] else {
        panic!("not a pool: {text}");
    };
    let sizes = Sizes { core: number(core), max: number(max) };
    Setup { seed: number(seed), queue, capacity: number(capacity), policy, sizes, keep_alive }
}

fn parse_step(text: &'static str) -> Step {
    let (action, rest) = split(text, ' ');
    let (outcome, picture) = split(rest, ' ');
    Step { action: parse_action(action), outcome, picture }
}

fn parse_action(text: &str) -> Action {
    match *text.as_bytes() {
        [b'+', task] => Action::Submit(task.into()),
        [b'-', task] => Action::Release { task: task.into(), panics: false },
        [b'!', task] => Action::Release { task: task.into(), panics: true },
        [b'=', ..] => {
            let (core, max) = split(&text[1..], ',');
            Action::Resize(Sizes { core: number(core), max: number(max) })
        }
        _ => match text {
            "prestart" => Action::Prestart,
            "shutdown" => Action::Shutdown,
            "now" => Action::ShutdownNow,
            _ => panic!("not an action: {text}"),
        },
    }
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or_else(|| panic!("no {separator:?} in {text}"))
}

fn number(text: &str) -> usize {
    text.parse().unwrap_or_else(|_| panic!("not a number: {text}"))
}
