//! Busy threads and throughput over time, as an SVG.

use std::fs;
use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{ALLOWED, Best, Course, MAX, MEASURED, POOLS, Phase, Reading};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// From Okabe and Ito's colours. Widths differ, to keep curves that coincide in view.
const PENS: [(RGBColor, u32); POOLS.len()] = [
    (RGBColor(0x00, 0x4c, 0x99), 3),
    (RGBColor(0xd5, 0x5e, 0x00), 1),
    (RGBColor(0xe6, 0x9f, 0x00), 3),
];
const BEST_PEN: (RGBColor, u32) = (RGBColor(0xc8, 0xc8, 0xc8), 9);
const PHASE_SECONDS: f64 = ALLOWED.as_secs_f64() + MEASURED.as_secs_f64();

struct Panel {
    title: &'static str,
    top: f64,
    label: fn(&f64) -> String,
    /// The height for a reading, given the one before it.
    height: fn(&Reading, &Reading, &Best) -> f64,
    best_height: fn(&Best) -> f64,
}

pub(super) fn draw(courses: &[Course], bests: &[Best], path: &Path) -> Result<()> {
    let threads = Panel {
        title: "Threads in a task",
        top: (MAX as f64).log2() + 1.6,
        label: |height| format!("{:.0}", height.exp2()),
        height: |_, now, _| (now.running.max(1) as f64).log2(),
        best_height: |best| (best.size as f64).log2(),
    };
    let throughput = Panel {
        title: "Throughput, against the best fixed size's",
        top: 1.3,
        label: |height| format!("{height:.1}x"),
        height: |before, now, best| now.throughput_since(before) / best.throughput,
        best_height: |_| 1.0,
    };

    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let canvas = SVGBackend::new(path, (960, 600)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (panels, legend) = canvas.split_vertically(566);
    for (area, panel) in panels.split_evenly((2, 1)).iter().zip([threads, throughput]) {
        panel.draw(area, courses, bests)?;
    }
    draw_legend(&legend, courses)?;
    Ok(canvas.present()?)
}

impl Panel {
    fn draw(&self, area: &Area, courses: &[Course], bests: &[Best]) -> Result<()> {
        let mut chart = ChartBuilder::on(area)
            .caption(self.title, ("sans-serif", 19))
            .margin(10)
            .margin_right(20)
            .x_label_area_size(24)
            .y_label_area_size(42)
            .build_cartesian_2d(0.0..PHASE_SECONDS * bests.len() as f64, 0.0..self.top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(("sans-serif", 15))
            .x_labels(bests.len() + 1)
            .y_labels(7)
            .x_label_formatter(&|seconds| format!("{seconds:.0} s"))
            .y_label_formatter(&self.label)
            .draw()?;

        let start = |phase: usize| phase as f64 * PHASE_SECONDS;
        let centred = TextStyle::from(("sans-serif", 16)).pos(Pos::new(HPos::Center, VPos::Top));
        for (index, (phase, best)) in Phase::STEADY.iter().zip(bests).enumerate() {
            let level = [start(index), start(index + 1)].map(|x| (x, (self.best_height)(best)));
            let middle = (start(index) + PHASE_SECONDS / 2.0, self.top);
            chart.draw_series([PathElement::new(level, style(BEST_PEN))])?;
            chart.draw_series([Text::new(phase.name(), middle, centred.clone())])?;
        }
        for (course, pen) in courses.iter().zip(PENS).rev() {
            let mut points = Vec::new();
            for (index, (readings, best)) in course.phases.iter().zip(bests).enumerate() {
                points.extend(readings.windows(2).map(|pair| {
                    let seconds = (pair[1].time - readings[0].time).as_secs_f64();
                    let height = (self.height)(&pair[0], &pair[1], best);
                    (start(index) + seconds.min(PHASE_SECONDS), height.min(self.top))
                }));
            }
            chart.draw_series([PathElement::new(points, style(pen))])?;
        }
        Ok(())
    }
}

fn draw_legend(area: &Area, courses: &[Course]) -> Result<()> {
    let text = TextStyle::from(("sans-serif", 17)).pos(Pos::new(HPos::Left, VPos::Center));
    let entries = courses.iter().map(|course| course.name).zip(PENS);
    for (index, (name, pen)) in entries.chain([("best fixed size", BEST_PEN)]).enumerate() {
        let (x, y) = (150 + 180 * index as i32, 14);
        area.draw(&PathElement::new([(x, y), (x + 30, y)], style(pen)))?;
        area.draw_text(name, &text, (x + 38, y))?;
    }
    Ok(())
}

fn style((colour, width): (RGBColor, u32)) -> ShapeStyle {
    colour.stroke_width(width)
}
