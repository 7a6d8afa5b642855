//! The ratios, as an SVG.

use std::fs;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::heat::Heat;

const AHEAD: RGBColor = RGBColor(0x2b, 0x6c, 0xb0);
const BEHIND: RGBColor = RGBColor(0xc0, 0x56, 0x21);
const TITLE: &str = "Best Rust peer's time divided by ours (longer is better)";

pub(crate) fn draw(heats: &[Heat], path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let rows = heats.len() as f64;
    let longest = heats.iter().map(Heat::ratio).fold(1.0, f64::max);
    let canvas = SVGBackend::new(path, (720, 70 + 30 * heats.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(TITLE, ("sans-serif", 20))
        .margin(12)
        .build_cartesian_2d(-0.2 * longest..1.3 * longest, rows..0.0)?;

    let text = |side| TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center));
    let gap = longest / 80.0;
    for (row, heat) in heats.iter().enumerate() {
        let (top, ratio) = (row as f64, heat.ratio());
        let colour = if ratio >= 1.0 { AHEAD } else { BEHIND };
        let bar = Rectangle::new([(0.0, top + 0.15), (ratio, top + 0.85)], colour.filled());
        chart.draw_series([bar])?;
        let figure = format!("{ratio:.2}x {}", heat.peers[0].0);
        chart.draw_series([
            Text::new(heat.workload.to_string(), (-gap, top + 0.5), text(HPos::Right)),
            Text::new(figure, (ratio.max(1.0) + gap, top + 0.5), text(HPos::Left)),
        ])?;
    }
    // Level with the peer.
    chart.draw_series([PathElement::new([(1.0, 0.0), (1.0, rows)], BLACK)])?;
    Ok(canvas.present()?)
}
