//! A self-contained HTML page of text, tables and charts.

mod chart;

use std::path::Path;

use anyhow::Context;
use minijinja::{Environment, Value, context};

pub(crate) use chart::{Axis, Chart, Series, Style};

/// A report. All text is escaped.
pub(crate) struct Page {
    title: String,
    blocks: Vec<Value>,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            blocks: Vec::new(),
        }
    }

    pub(crate) fn heading(&mut self, heading: &str) {
        self.blocks.push(context! { heading });
    }

    pub(crate) fn paragraph(&mut self, paragraph: &str) {
        self.blocks.push(context! { paragraph });
    }

    pub(crate) fn table(&mut self, header: &[&str], rows: Vec<Vec<String>>) {
        let header: Vec<String> = header.iter().map(ToString::to_string).collect();
        self.blocks.push(context! { header, rows });
    }

    /// Side by side, as far as they fit.
    pub(crate) fn charts(&mut self, charts: &[Chart]) -> anyhow::Result<()> {
        let figures = charts.iter().map(Chart::figure);
        let figures = figures.collect::<anyhow::Result<Vec<Value>>>()?;
        self.blocks.push(context! { figures });
        Ok(())
    }

    pub(crate) fn write(self, path: &Path) -> anyhow::Result<()> {
        let Self { title, blocks } = self;
        // The template's extension turns escaping on.
        let html = Environment::new().render_named_str(
            "page.html",
            include_str!("report/page.html"),
            context! { title, blocks },
        )?;
        std::fs::write(path, html).with_context(|| format!("cannot write {}", path.display()))
    }
}
