//! The run as one picture: load, latency and replicas over time.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::copy::SAMPLE_SECONDS;
use crate::score::Measured;

const FONT: (&str, u32) = ("sans-serif", 15);
/// Okabe and Ito's colours, which stay distinct with colour blindness. Tailhold's is the first.
const COLORS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
];

struct Line<'a> {
    name: Option<&'a str>,
    style: ShapeStyle,
    /// Minutes and values.
    points: Vec<(f64, f64)>,
}

/// `rates` has one for each second, and `target` is in seconds.
pub(crate) fn draw(file: &Path, rates: &[f64], target: f64, scores: &[Measured]) -> Result<()> {
    let minutes = rates.len() as f64 / 60.0;
    let plain = |points| Line {
        name: None,
        style: BLACK.into(),
        points,
    };
    let load = (0..).zip(rates).step_by(10);
    let load = load.map(|(second, rate)| (f64::from(second) / 60.0, *rate));
    let mut latency = vec![plain(vec![(0.0, target), (minutes, target)])];
    let mut replicas = Vec::new();
    for (index, (score, color)) in scores.iter().zip(COLORS).enumerate().rev() {
        let style = color.stroke_width(if index == 0 { 3 } else { 1 });
        let percentiles = (0..).zip(&score.percentiles);
        latency.push(Line {
            name: None,
            style,
            points: percentiles
                .filter_map(|(minute, value)| Some((f64::from(minute) + 0.5, (*value)?)))
                .collect(),
        });
        replicas.push(Line {
            name: Some(score.name()),
            style,
            points: stairs(&score.replicas),
        });
    }
    let page = SVGBackend::new(file, (860, 560)).into_drawing_area();
    page.fill(&WHITE)?;
    let areas = page.split_by_breakpoints::<u32, _, _, _>([], [130, 330]);
    let panels = [
        ("Requests a second", vec![plain(load.collect())]),
        (
            "Each minute's percentile and the target, in seconds",
            latency,
        ),
        ("Replicas, by minute", replicas),
    ];
    for (area, (title, lines)) in areas.iter().zip(panels) {
        panel(area, title, minutes, lines)?;
    }
    Ok(page.present()?)
}

fn stairs(samples: &[u32]) -> Vec<(f64, f64)> {
    let mut minute = 0.0;
    let step = |run: &[u32]| {
        let start = minute;
        minute += (run.len() * SAMPLE_SECONDS) as f64 / 60.0;
        [start, minute].map(|at| (at, f64::from(run[0])))
    };
    samples.chunk_by(u32::eq).flat_map(step).collect()
}

fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    title: &str,
    minutes: f64,
    lines: Vec<Line>,
) -> Result<()> {
    let values = lines.iter().flat_map(|line| &line.points);
    let top = 1.1 * values.map(|(_, value)| *value).fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(title, FONT)
        .margin(6)
        .margin_right(16)
        .x_label_area_size(20)
        .y_label_area_size(36)
        .build_cartesian_2d(0.0..minutes, 0.0..top)?;
    let number = |value: &f64| format!("{}", (value * 100.0).round() / 100.0);
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(RGBColor(235, 235, 235))
        .label_style(FONT)
        .y_labels(4)
        .x_label_formatter(&number)
        .y_label_formatter(&number)
        .draw()?;
    for Line {
        name,
        style,
        points,
    } in lines
    {
        let series = chart.draw_series(LineSeries::new(points, style))?;
        if let Some(name) = name {
            let key = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
            series.label(name).legend(key);
        }
    }
    let mut legend = chart.configure_series_labels();
    let legend = legend.position(SeriesLabelPosition::LowerRight);
    Ok(legend.label_font(FONT).draw()?)
}
