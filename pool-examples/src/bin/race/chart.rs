//! The ratios, as an SVG.

use std::fs;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::heat::Heat;

const AHEAD: RGBColor = RGBColor(0x2b, 0x6c, 0xb0);
const BEHIND: RGBColor = RGBColor(0xc0, 0x56, 0x21);
const TITLE: &str = "Best Rust peer's time divided by ours";

// In pixels.
const WIDTH: i32 = 720;
const LINE: i32 = 26;
const GAP: i32 = 8;
const FIGURES: i32 = 130;
/// Where a bar for a tie would be.
const LEVEL: i32 = 540;
const LONGEST_BAR: f64 = 170.0;

/// Bars grow both ways from a tie, on a scale of logarithms, so that a loss by half is as long as a
/// win by double.
pub(crate) fn draw(heats: &[Heat], path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let groups: Vec<_> = heats.chunk_by(|a, b| a.row.group() == b.row.group()).collect();
    let height = LINE as u32 * (2 + 2 * groups.len() + heats.len()) as u32;
    let canvas = SVGBackend::new(path, (WIDTH as u32, height)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let write = |text: &str, style: FontStyle, side, at| {
        let font = TextStyle::from(("sans-serif", 18, style));
        canvas.draw_text(text, &font.pos(Pos::new(side, VPos::Center)), at)
    };
    write(TITLE, FontStyle::Bold, HPos::Center, (WIDTH / 2, LINE))?;

    let widest = heats.iter().map(|heat| heat.ratio().log2().abs()).fold(1.0, f64::max);
    let mut y = LINE;
    for group in groups {
        y += 2 * LINE;
        write(&format!("{} calls", group[0].row.group()), FontStyle::Bold, HPos::Left, (GAP, y))?;
        write("ours is slower", FontStyle::Italic, HPos::Right, (LEVEL - GAP, y))?;
        write("ours is faster", FontStyle::Italic, HPos::Left, (LEVEL + GAP, y))?;
        let top = y - LINE / 2;
        for heat in group {
            y += LINE;
            let ratio = heat.ratio();
            let end = LEVEL + (LONGEST_BAR * ratio.log2() / widest) as i32;
            let colour = if ratio >= 1.0 { AHEAD } else { BEHIND };
            let corners = [(LEVEL.min(end), y - LINE / 3), (LEVEL.max(end), y + LINE / 3)];
            canvas.draw(&Rectangle::new(corners, colour.filled()))?;
            write(&heat.row.to_string(), FontStyle::Normal, HPos::Left, (GAP, y))?;
            let figure = format!("{ratio:.2}x {}", heat.peers[0].0);
            write(&figure, FontStyle::Normal, HPos::Left, (FIGURES, y))?;
        }
        canvas.draw(&PathElement::new([(LEVEL, top), (LEVEL, y + LINE / 2)], BLACK))?;
    }
    Ok(canvas.present()?)
}
