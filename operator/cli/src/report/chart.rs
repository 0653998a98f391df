//! One chart, drawn as SVG.

use std::ops::Range;

use minijinja::{Value, context};
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{
    ChartBuilder, Circle, Color, IntoDrawingArea, LineSeries, RGBColor, SVGBackend, TRANSPARENT,
};

/// Okabe and Ito's colours, which stay distinct with colour blindness, and a grey.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(130, 130, 130),
];

pub(crate) struct Chart {
    pub(crate) title: String,
    /// Width and height in pixels. The page scales it to fit.
    pub(crate) size: (u32, u32),
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

#[derive(Clone)]
pub(crate) struct Axis {
    label: String,
    logarithmic: bool,
}

pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) style: Style,
    /// An index into the palette. 7 is grey.
    pub(crate) color: usize,
    pub(crate) points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Line,
    Points,
    /// Larger points, for a few.
    Markers,
}

impl Axis {
    /// Includes zero.
    pub(crate) fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            logarithmic: false,
        }
    }

    /// Leaves out values that are not positive.
    pub(crate) fn log(label: impl Into<String>) -> Self {
        Self {
            logarithmic: true,
            ..Self::linear(label)
        }
    }

    fn place(&self, value: f64) -> f64 {
        if self.logarithmic {
            value.log10()
        } else {
            value
        }
    }

    fn tick_label(&self, place: f64) -> String {
        let value = if self.logarithmic {
            10_f64.powf(place)
        } else {
            place
        };
        ((value * 1e6).round() / 1e6).to_string()
    }

    /// The stretch that shows all `places`.
    fn ruler(&self, places: impl Iterator<Item = f64>) -> Ruler {
        let (low, high) = (places.chain((!self.logarithmic).then_some(0.0)))
            .map(|place| (place, place))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        let stretch = if self.logarithmic {
            let margin = 0.05_f64.max(0.3 - (high - low) / 2.0);
            low - margin..high + margin
        } else {
            low..if high > low {
                high + 0.04 * (high - low)
            } else {
                1.0
            }
        };
        Ruler {
            places: stretch.into(),
            logarithmic: self.logarithmic,
        }
    }
}

/// One coordinate type for both kinds of axis, which are different types in plotters.
struct Ruler {
    places: RangedCoordf64,
    logarithmic: bool,
}

impl Ranged for Ruler {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, pixels: (i32, i32)) -> i32 {
        self.places.map(place, pixels)
    }

    fn range(&self) -> Range<f64> {
        self.places.range()
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        if !self.logarithmic {
            return self.places.key_points(8);
        }
        let Range { start, end } = self.range();
        let multiples: &[f64] = if end - start > 3.0 {
            &[1.0]
        } else {
            &[1.0, 2.0, 5.0]
        };
        (start.floor() as i32..=end.ceil() as i32)
            .flat_map(|decade| multiples.iter().map(move |m| f64::from(decade) + m.log10()))
            .filter(|place| (start..end).contains(place))
            .collect()
    }
}

impl Series {
    fn rgb(&self) -> RGBColor {
        PALETTE[self.color % PALETTE.len()]
    }
}

impl Chart {
    /// What the page's template needs to show it.
    pub(super) fn figure(&self) -> anyhow::Result<Value> {
        let legend = self.series.iter().map(|series| {
            let RGBColor(red, green, blue) = series.rgb();
            context! {
                name => series.name.as_str(),
                color => format!("rgb({red}, {green}, {blue})"),
                mark => if series.style == Style::Line { "━" } else { "●" },
            }
        });
        let legend: Vec<Value> = legend.collect();
        Ok(context! { title => self.title.as_str(), svg => self.svg()?, legend })
    }

    fn places(&self, series: &Series) -> impl Iterator<Item = (f64, f64)> {
        (series.points.iter())
            .map(|(x, y)| (self.x.place(*x), self.y.place(*y)))
            .filter(|(x, y)| x.is_finite() && y.is_finite())
    }

    fn svg(&self) -> anyhow::Result<String> {
        let all = || self.series.iter().flat_map(|series| self.places(series));
        let x = self.x.ruler(all().map(|(x, _)| x));
        let y = self.y.ruler(all().map(|(_, y)| y));
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, self.size).into_drawing_area();
        let mut plot = ChartBuilder::on(&area)
            .margin(10)
            .x_label_area_size(38)
            .y_label_area_size(56)
            .build_cartesian_2d(x, y)?;
        plot.configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(RGBColor(230, 230, 230))
            .label_style(("sans-serif", 14))
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .x_label_formatter(&|place| self.x.tick_label(*place))
            .y_label_formatter(&|place| self.y.tick_label(*place))
            .draw()?;
        for series in &self.series {
            let (places, color) = (self.places(series), series.rgb());
            match series.style {
                Style::Line => plot.draw_series(LineSeries::new(places, color.stroke_width(2)))?,
                Style::Markers => {
                    plot.draw_series(places.map(|at| Circle::new(at, 5, color.filled())))?
                }
                Style::Points => plot
                    .draw_series(places.map(|at| Circle::new(at, 2.5, color.mix(0.6).filled())))?,
            };
        }
        area.present()?;
        drop(plot);
        drop(area);
        Ok(svg)
    }
}
