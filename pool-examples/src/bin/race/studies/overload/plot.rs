//! The curves, as an SVG.

use std::fs;
use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{CAPACITY, Curve, DEADLINE, Figures, LOADS, servers};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Reading = fn(&Figures) -> f64;

/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [RGBColor; servers::ALL.len()] = [
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x00, 0x00, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0x00, 0x4c, 0x99),
];

pub(super) fn draw(curves: &[Curve], path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let canvas = SVGBackend::new(path, (960, 400)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (panels, legend) = canvas.split_vertically(340);
    let readings: [(&str, f64, Reading); 3] = [
        ("Answers in time, per second", CAPACITY, |figures| figures.in_time),
        ("99th-percentile wait, ms", DEADLINE.as_secs_f64() * 1e3, |figures| figures.tail_wait),
        ("Quiet tenant answered in time, %", 100.0, |figures| figures.quiet_in_time),
    ];
    for (area, (title, top, read)) in panels.split_evenly((1, 3)).iter().zip(readings) {
        draw_panel(area, title, top, read, curves)?;
    }
    draw_legend(&legend, curves)?;
    Ok(canvas.present()?)
}

fn draw_panel(area: &Area, title: &str, top: f64, read: Reading, curves: &[Curve]) -> Result<()> {
    let top = curves.iter().flat_map(|curve| &curve.points).map(read).fold(top, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(title, ("sans-serif", 19))
        .margin(10)
        .x_label_area_size(42)
        .y_label_area_size(36)
        .build_cartesian_2d(0.3..4.2, -0.03 * top..1.05 * top)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(("sans-serif", 15))
        .x_desc("Load, in times the capacity")
        .x_labels(5)
        .y_labels(7)
        .x_label_formatter(&|load| format!("{load:.0}"))
        .y_label_formatter(&|value| format!("{value:.0}"))
        .draw()?;
    for (index, curve) in curves.iter().enumerate() {
        let points: Vec<_> = LOADS.into_iter().zip(curve.points.iter().map(read)).collect();
        let (pen, radius) = style(index);
        chart.draw_series(points.iter().map(|&point| Circle::new(point, radius, pen)))?;
        chart.draw_series([PathElement::new(points, pen)])?;
    }
    Ok(())
}

fn draw_legend(area: &Area, curves: &[Curve]) -> Result<()> {
    let text = TextStyle::from(("sans-serif", 17)).pos(Pos::new(HPos::Left, VPos::Center));
    for (index, curve) in curves.iter().enumerate() {
        let (x, y) = (60 + 220 * (index as i32 % 4), 14 + 26 * (index as i32 / 4));
        let (pen, radius) = style(index);
        area.draw(&PathElement::new([(x, y), (x + 30, y)], pen))?;
        area.draw(&Circle::new((x + 15, y), radius, pen))?;
        area.draw_text(curve.name, &text, (x + 38, y))?;
    }
    Ok(())
}

/// Rings of different sizes keep curves that coincide in view.
fn style(index: usize) -> (ShapeStyle, u32) {
    (COLOURS[index].stroke_width(2), 6 - 2 * (index as u32 % 3))
}
