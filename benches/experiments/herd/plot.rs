use std::error::Error;

use plotters::prelude::*;

use crate::panel::{DARK_BLUE, Panel, SEA_GREEN, VERMILION};
use crate::simulation::{Cost, SLOT, SLOTS};

pub fn draw<const N: usize>(
    path: &str,
    herds: &[(&str, [u32; SLOTS])],
    costs: &[(&str, [(usize, Cost); N])],
) -> Result<(), Box<dyn Error>> {
    let picture = SVGBackend::new(path, (960, 640)).into_drawing_area();
    // Its own background keeps it readable on a dark page.
    picture.fill(&WHITE)?;
    let (top, bottom) = picture.split_vertically(300);
    let (left, right) = bottom.split_horizontally(480);

    let steps = |slots: &[u32; SLOTS]| {
        let corners = |(slot, retries): (u32, &u32)| {
            [slot, slot + 1].map(|edge| ((SLOT * edge).as_secs_f64(), f64::from(*retries)))
        };
        (0..).zip(slots).flat_map(corners).collect()
    };
    let panel = Panel {
        title: "(a) 1,000 clients fail together (max = 3, base = 500 ms)",
        x: ("seconds after the failure", 4.0),
        y: ("retries in 50 ms", 1100.0),
        legend: SeriesLabelPosition::UpperMiddle,
        colour,
    };
    panel.draw(
        &top,
        herds.iter().map(|(name, slots)| (*name, steps(slots))),
    )?;

    let lines = |y: fn(&Cost) -> f64| {
        costs.iter().map(move |(name, row)| {
            (
                *name,
                row.iter()
                    .map(|(clients, cost)| (*clients as f64, y(cost)))
                    .collect(),
            )
        })
    };
    let (x, legend) = (("clients", 100.0), SeriesLabelPosition::UpperLeft);
    let panel = Panel {
        title: "(b) Contention for one record: work",
        x,
        y: ("writes", 2500.0),
        legend,
        colour,
    };
    panel.draw(&left, lines(|cost| cost.writes))?;
    let panel = Panel {
        title: "(b) Contention for one record: time",
        y: ("seconds until all are done", 70.0),
        ..panel
    };
    panel.draw(&right, lines(|cost| cost.millis / 1000.0))?;
    Ok(picture.present()?)
}

fn colour(strategy: &str) -> RGBColor {
    match strategy {
        "no jitter" => VERMILION,
        "full" => DARK_BLUE,
        "equal" => SEA_GREEN,
        "decorrelated" => RGBColor(204, 121, 167),
        _ => BLACK,
    }
}
