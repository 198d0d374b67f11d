//! The two charts, as SVG.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::outcome::{Line, Outcome};
use crate::{Result, SUBJECT, Target, WRAPPED};

const WIDTH: u32 = 860;
const FONT: &str = "sans-serif";
/// Blue and orange stay apart for colour-blind readers.
const GOOD: RGBColor = RGBColor(0, 114, 178);
const BAD: RGBColor = RGBColor(213, 94, 0);
const NEUTRAL: RGBColor = RGBColor(150, 150, 150);
const GRID: RGBColor = RGBColor(228, 228, 228);

/// The row behind the chart of latency.
const LATENCY_ROW: &str = "http-block-300us";
/// Its contenders and their labels. Each curve is drawn over those before it.
const CURVES: [(&str, &str, RGBColor); 3] = [
    ("Tokio", "Tokio, unwrapped", BAD),
    (WRAPPED, "Tokio, with spawn_blocking", NEUTRAL),
    (SUBJECT, "Tendu, unwrapped", GOOD),
];

/// Draws each chart for which the run has data.
pub(crate) fn draw(outcomes: &[Outcome], folder: &Path) -> Result<()> {
    ratios(outcomes, &folder.join("ratios.svg"))?;
    match outcomes.iter().find(|it| it.row.name == LATENCY_ROW) {
        Some(outcome) => latency(outcome, &folder.join("latency.svg")),
        None => Ok(()),
    }
}

struct Bar {
    name: String,
    ratio: f64,
    target: f64,
}

/// One bar for each row, from 1 to its ratio on a logarithmic axis, with a mark at its target.
fn ratios(outcomes: &[Outcome], path: &Path) -> Result<()> {
    const BAR_PIXELS: u32 = 18;
    const NAME_PIXELS: i32 = 210;
    const RATIO_PIXELS: i32 = 60;
    let bar = |line: Line| match (line.ratio, line.target) {
        (Some(ratio), Target::Ratio(target)) if ratio.is_normal() => Some(Bar {
            name: line.name,
            ratio,
            target,
        }),
        _ => None,
    };
    let bars: Vec<_> = outcomes
        .iter()
        .flat_map(Outcome::lines)
        .filter_map(bar)
        .collect();
    if bars.is_empty() {
        return Ok(());
    }
    let ends = || bars.iter().flat_map(|bar| [bar.ratio, bar.target]);
    let (low, high) = (
        ends().fold(1.0, f64::min) / 1.2,
        ends().fold(1.0, f64::max) * 1.2,
    );
    let ticks = [
        0.01, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0,
    ];
    let ticks = ticks
        .into_iter()
        .filter(|tick| (low..high).contains(tick))
        .collect();
    let count = bars.len() as f64;

    let area = SVGBackend::new(path, (WIDTH, 120 + BAR_PIXELS * bars.len() as u32));
    let area = area.into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Tendu beside the best other contender", (FONT, 22))
        .margin(14)
        .margin_left(NAME_PIXELS + RATIO_PIXELS)
        .x_label_area_size(48)
        .build_cartesian_2d((low..high).log_scale().with_key_points(ticks), 0.0..count)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .bold_line_style(GRID)
        .label_style((FONT, 15))
        .x_label_formatter(&|ratio| format!("{ratio}×"))
        .x_desc("Times better. A black mark is the target; an orange bar misses it.")
        .draw()?;
    let text = TextStyle::from((FONT, 15)).pos(Pos::new(HPos::Right, VPos::Center));
    let plot = chart.plotting_area();
    plot.draw(&PathElement::new(
        [(1.0, 0.0), (1.0, count)],
        BLACK.mix(0.4),
    ))?;
    for (
        index,
        Bar {
            name,
            ratio,
            target,
        },
    ) in bars.into_iter().enumerate()
    {
        let y = count - index as f64 - 0.5;
        let colour = if ratio >= target { GOOD } else { BAD };
        plot.draw(&Rectangle::new(
            [(1.0, y + 0.32), (ratio, y - 0.32)],
            colour.filled(),
        ))?;
        let mark = [(target, y - 0.45), (target, y + 0.45)];
        plot.draw(&PathElement::new(mark, BLACK.stroke_width(2)))?;
        let (left, middle) = chart.backend_coord(&(low, y));
        area.draw_text(&name, &text, (left - RATIO_PIXELS, middle))?;
        area.draw_text(&format!("{ratio:.2}"), &text, (left - 6, middle))?;
    }
    Ok(area.present()?)
}

/// The median sample of each contender, on a logarithmic axis so that all can be read.
fn latency(outcome: &Outcome, path: &Path) -> Result<()> {
    let curve = |(contender, label, colour)| {
        let sample = outcome.of(contender)?.median_by(|it| it.figures[0].value)?;
        Some((label, sample.timeline.as_ref()?, colour))
    };
    let curves: Vec<_> = CURVES.into_iter().filter_map(curve).collect();
    let Some((_, first, _)) = curves.first() else {
        return Ok(());
    };
    let points = || curves.iter().flat_map(|(_, timeline, _)| &timeline.points);
    let end = points().map(|point| point.0).fold(1.0, f64::max);
    let low = points().map(|point| point.1).fold(0.1, f64::min).max(0.001);
    // The legend goes in the room above the curves.
    let high = points().map(|point| point.1).fold(1.0, f64::max) * 20.0;

    let area = SVGBackend::new(path, (WIDTH, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(&first.caption, (FONT, 20))
        .margin(14)
        .x_label_area_size(48)
        .y_label_area_size(80)
        .build_cartesian_2d(0.0..end, (low..high).log_scale())?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .label_style((FONT, 15))
        .x_label_formatter(&|time| format!("{time:.0}"))
        .y_label_formatter(&|&millis| match millis {
            ..0.999 => format!("{:.0} µs", millis * 1000.0),
            _ => format!("{millis:.0} ms"),
        })
        .x_desc("Time (ms)")
        .y_desc("Longest wait")
        .draw()?;
    for &(label, timeline, colour) in &curves {
        chart
            .draw_series(LineSeries::new(
                timeline.points.iter().copied(),
                colour.stroke_width(2),
            ))?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3)));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .label_font((FONT, 17))
        .background_style(WHITE)
        .border_style(GRID)
        .draw()?;
    Ok(area.present()?)
}
