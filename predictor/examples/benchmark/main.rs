//! Measures the predictor on simulated servers. `make bench-predictor` runs it.
//!
//! Times are CPU seconds over all threads, so that other work on the machine matters little.

mod accuracy;
mod fleet;
mod mmck;
mod server;
mod solving;

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let met = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["accuracy", python] => accuracy::run(python)?,
        ["measured", python, folder] => {
            accuracy::measured(python, folder.as_ref()).map(|()| true)?
        }
        ["solve"] => solving::run()?,
        ["example"] => {
            print!("{}", fleet::THRASHING.samples(200));
            true
        }
        _ => anyhow::bail!(
            "usage: benchmark accuracy PYTHON | measured PYTHON FOLDER | solve | example"
        ),
    };
    Ok(ExitCode::from(u8::from(!met)))
}
