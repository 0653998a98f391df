//! Predicted against measured values, as in figures 3 to 11 of the paper.

use tailhold_predictor::{Metric, Prediction, Sample, Span, Training};

use crate::model_io::label;
use crate::report::{Axis, Chart, Page, Series, Style};

/// More would only hide each other, and slow the page.
const MOST_POINTS: usize = 400;
const SIZE: (u32, u32) = (420, 300);
/// In the order of `Point::values`.
const INPUTS: [&str; 3] = ["MaxRequestWorkers", "ListenBacklog", "arrival rate"];

type Pair = (Sample, Prediction);

pub(super) fn page(source: &str, training: &Training) -> anyhow::Result<Page> {
    let (model, summary) = (&training.model, training.model.summary());
    // They are in random order within each fold.
    let stride = training.held_out.len().div_ceil(MOST_POINTS);
    let shown: Vec<Pair> = training.held_out.iter().step_by(stride).copied().collect();

    let mut page = Page::new(format!("Model of {source}"));
    page.paragraph(&format!(
        "{} samples, {} recipe, {} hidden units. Range: {}.",
        summary.samples,
        model.recipe(),
        model.hidden_units(),
        summary.range,
    ));
    page.paragraph(&format!(
        "Each prediction here is from a fit that had not seen the sample, so the errors include \
         the noise of measuring. The charts show {} samples.",
        shown.len()
    ));
    let rows = super::errors(summary).map(Vec::from).collect();
    page.table(&["Output", "Held-out error", "Kind"], rows);

    page.heading("Predicted against measured");
    for metrics in summary.outputs.chunks(Metric::REQUIRED.len()) {
        let charts: Vec<Chart> = metrics
            .iter()
            .map(|metric| agreement(*metric, &shown))
            .collect();
        page.charts(&charts)?;
    }
    for (input, name) in INPUTS.iter().enumerate().rev() {
        page.heading(&format!("By {name}"));
        page.charts(&Metric::REQUIRED.map(|metric| by_input(metric, input, &shown)))?;
    }
    Ok(page)
}

fn agreement(metric: Metric, pairs: &[Pair]) -> Chart {
    let points: Vec<(f64, f64)> = (pairs.iter())
        .filter_map(|(sample, predicted)| sample.get(metric).zip(predicted.get(metric)))
        .collect();
    let ends = Span::of(points.iter().map(|(measured, _)| *measured));
    let diagonal = ends.iter().flat_map(|ends| [ends.min, ends.max]);
    let exact = Series {
        name: "exact".to_owned(),
        style: Style::Line,
        color: 7,
        points: diagonal.map(|end| (end, end)).collect(),
    };
    Chart {
        title: label(metric).to_owned(),
        size: SIZE,
        x: axis(metric, "measured"),
        y: axis(metric, "predicted"),
        series: vec![exact, dots("samples", 0, points)],
    }
}

fn by_input(metric: Metric, input: usize, pairs: &[Pair]) -> Chart {
    let (measured, predicted) = (pairs.iter())
        .filter_map(|(sample, predicted)| {
            let x = sample.point.values()[input];
            Some(((x, sample.get(metric)?), (x, predicted.get(metric)?)))
        })
        .unzip();
    Chart {
        title: label(metric).to_owned(),
        size: SIZE,
        x: Axis::linear(INPUTS[input]),
        y: axis(metric, label(metric)),
        series: vec![
            dots("measured", 0, measured),
            dots("predicted", 1, predicted),
        ],
    }
}

fn dots(name: &str, color: usize, points: Vec<(f64, f64)>) -> Series {
    Series {
        name: name.to_owned(),
        style: Style::Points,
        color,
        points,
    }
}

fn axis(metric: Metric, name: &str) -> Axis {
    match metric {
        Metric::Throughput => Axis::linear(format!("{name} (requests a second)")),
        Metric::Blocking => Axis::linear(format!("{name} (share)")),
        _ => Axis::log(format!("{name} (seconds)")),
    }
}
