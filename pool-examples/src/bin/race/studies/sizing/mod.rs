//! How near a pool comes to the best fixed size, when the work keeps changing and nobody tells it.

mod load;
mod plot;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

use pool_executors::{Pool, adaptive, elastic, fixed};

use load::{Load, PARTIES, Phase, Reading, Submit};

/// The most threads of any pool.
const MAX: usize = 256;
const FIXED_SIZES: [usize; 10] = [2, 3, 4, 6, 8, 12, 16, 32, 128, MAX];
/// Of the sizes that come this near to the highest throughput, the smallest is the best.
const AS_GOOD: f64 = 0.98;

/// The time that a pool has to follow a change, and the time after that which counts.
const ALLOWED: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

/// What keeps a pool alive, and the way into it.
type Started = (Box<dyn Send>, Submit);

type Start = fn() -> Started;

const POOLS: [(&str, Start); 3] = [
    ("adaptive", || ours(adaptive(MAX).boxed().build().unwrap())),
    ("elastic", || ours(elastic(MAX).boxed().build().unwrap())),
    ("tokio", tokio),
];

struct Best {
    size: usize,
    throughput: f64,
}

/// One pool's way through the phases.
struct Course {
    name: &'static str,
    /// The readings in each steady phase, from its first moment to its last.
    phases: [Vec<Reading>; Phase::STEADY.len()],
    met_after: Option<Duration>,
}

pub(super) fn run(svg: &Path) {
    let bests = Phase::STEADY.map(sweep);
    let courses = POOLS.map(|(name, start)| follow(name, start()));

    println!("Throughput against the best fixed size's, and the most tasks running at once.\n");
    print_row("Tasks", "Best fixed size", courses.iter().map(|course| course.name.into()));
    print_row("---", "---:", courses.iter().map(|_| "---:".into()));
    for (index, (phase, best)) in Phase::STEADY.iter().zip(&bests).enumerate() {
        let cells = courses.iter().map(|course| {
            let (throughput, running) = outcome(&course.phases[index]);
            format!("{:.2}x, {running}", throughput / best.throughput)
        });
        print_row(phase.name(), &format!("{:.0}/s, {}", best.throughput, best.size), cells);
    }
    let meeting = |course: &Course| match course.met_after {
        Some(time) => format!("{} ms", time.as_millis()),
        None => "never".into(),
    };
    print_row(
        &format!("{}, until {PARTIES} meet", Phase::Stuck.name()),
        "",
        courses.iter().map(meeting),
    );

    if let Err(error) = plot::draw(&courses, &bests, svg) {
        eprintln!("Error: drawing {}: {error}", svg.display());
        process::exit(1);
    }
    eprintln!("The chart is in {}.", svg.display());
}

fn print_row(tasks: &str, best: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!(" {cell:>10} |")).collect();
    println!("| {tasks:20} | {best:>15} |{cells}");
}

fn sweep(phase: Phase) -> Best {
    let throughputs = FIXED_SIZES.map(|size| {
        let (_pool, submit) = ours(fixed(size).boxed().build().unwrap());
        let load = Load::start(submit, phase);
        thread::sleep(2 * TICK);
        let readings = watch(&load, 6 * TICK);
        load.end();
        throughput(&readings)
    });
    let throughput = throughputs.into_iter().fold(0.0, f64::max);
    let smallest = throughputs.iter().position(|&other| other >= AS_GOOD * throughput);
    Best { size: FIXED_SIZES[smallest.expect("the highest is as good")], throughput }
}

fn follow(name: &'static str, (_pool, submit): Started) -> Course {
    let load = Load::start(submit, Phase::STEADY[0]);
    let phases = Phase::STEADY.map(|phase| {
        load.enter(phase);
        watch(&load, ALLOWED + MEASURED)
    });
    let began = Instant::now();
    load.enter(Phase::Stuck);
    let met_after = load.await_meeting(ALLOWED).then(|| began.elapsed());
    load.end();
    Course { name, phases, met_after }
}

fn watch(load: &Load, time: Duration) -> Vec<Reading> {
    let mut readings = vec![load.read()];
    while readings[readings.len() - 1].time < readings[0].time + time {
        thread::sleep(TICK);
        readings.push(load.read());
    }
    readings
}

/// The throughput and the most tasks running, once the time allowed has passed.
fn outcome(readings: &[Reading]) -> (f64, usize) {
    let late = &readings[readings.partition_point(|it| it.time < readings[0].time + ALLOWED)..];
    (throughput(late), late[1..].iter().map(|reading| reading.running).max().unwrap_or(0))
}

fn throughput(readings: &[Reading]) -> f64 {
    readings[readings.len() - 1].throughput_since(&readings[0])
}

fn ours(pool: Pool) -> Started {
    let spawner = pool.spawner();
    (Box::new(pool), Box::new(move |task| _ = spawner.execute(task)))
}

fn tokio() -> Started {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(MAX).build().unwrap();
    let handle = runtime.handle().clone();
    (Box::new(runtime), Box::new(move |task| drop(handle.spawn_blocking(task))))
}
