//! The figures as Markdown.

use comfy_table::{Table, presets::ASCII_MARKDOWN};

use crate::{Timing, hpa, operator};

pub(crate) fn print(fleets: &[operator::Figures], hpas: &[hpa::Figures], timing: Timing) {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let print = |header: &str, rows: Vec<Vec<String>>| {
        println!(
            "{}\n",
            Table::new()
                .load_style(ASCII_MARKDOWN)
                .set_header(header.split('|'))
                .add_rows(rows)
        );
    };
    let fleet_row = |fleet: &operator::Figures| {
        let steady_minutes = fleet.steady_writes.len() as f64 * timing.window.as_secs_f64() / 60.0;
        vec![
            fleet.size.to_string(),
            percent(fleet.on_time),
            percent(fleet.quick),
            format!("{:.3}", fleet.cores),
            format!("{:.1}", fleet.mebibytes),
            format!("{:.2}", fleet.queries_a_step),
            format!(
                "{:.2} ({} services)",
                f64::from(fleet.steady_writes.iter().sum::<u32>()) / steady_minutes,
                fleet.steady_writes.len()
            ),
            fleet.scale_writes.to_string(),
            format!("{:.2}", fleet.prometheus_cores),
            format!("{:.2}", fleet.api_server_cores),
        ]
    };
    print(
        "Guarantees|On time|Done in 1 s|Cores|Peak MiB|Queries a step|Steady writes a minute|Scalings|Prometheus cores|API server cores",
        fleets.iter().map(fleet_row).collect(),
    );
    let hpa_row = |hpa: &hpa::Figures| {
        vec![
            hpa.setting.into(),
            percent(hpa.on_time),
            format!("{:.1}", hpa.period),
            format!("{:.3}", hpa.cores),
            format!("{:.1}", hpa.mebibytes),
            format!("{:.2}", hpa.api_server_cores),
        ]
    };
    print(
        "HPAs|On time|Seconds between syncs|Added cores|Added MiB|API server cores",
        hpas.iter().map(hpa_row).collect(),
    );
}
