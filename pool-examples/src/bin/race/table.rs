//! The results, as Markdown that also reads well in a terminal.

use crate::heat::Heat;

pub(crate) fn print_header(group: &str) {
    println!(
        "{group} calls, in nanoseconds per task. A ratio is the other's time divided by ours.\n"
    );
    print_cells([
        "Workload",
        "Ours",
        "Best Rust peer",
        "Ratio",
        "JDK pool",
        "Fork-join",
        "Other peers",
    ]);
    print_cells(["---", "---:", "---", "---:", "---", "---", "---"]);
}

pub(crate) fn print_row(heat: &Heat) {
    let named = |&(name, time): &(&str, f64)| format!("{time:.0} {name}");
    let compared = |time: Option<f64>| {
        time.map(|time| format!("{time:.0} ({:.1}x)", time / heat.ours)).unwrap_or_default()
    };
    print_cells([
        &heat.row.to_string(),
        &format!("{:.0}", heat.ours),
        &named(&heat.peers[0]),
        &format!("{:.2}x", heat.ratio()),
        &compared(heat.java.map(|java| java.thread_pool)),
        &compared(heat.java.and_then(|java| java.fork_join)),
        &heat.peers[1..].iter().map(named).collect::<Vec<_>>().join(", "),
    ]);
}

fn print_cells([workload, ours, best, ratio, jdk, fork_join, others]: [&str; 7]) {
    println!(
        "| {workload:12} | {ours:>6} | {best:16} | {ratio:>6} | {jdk:14} | {fork_join:14} | {others} |"
    );
}
