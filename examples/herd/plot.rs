use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::simulation::{Cost, SLOT, SLOTS};

type Line<'a> = (&'a str, Vec<(f64, f64)>);

struct Panel<'a> {
    title: &'a str,
    x: (&'a str, f64),
    y: (&'a str, f64),
    legend: SeriesLabelPosition,
}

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
    };
    panel.draw(&top, herds.iter().map(|(name, slots)| (*name, steps(slots))))?;

    let lines = |y: fn(&Cost) -> f64| {
        costs
            .iter()
            .map(move |(name, row)| (*name, row.iter().map(|(clients, cost)| (*clients as f64, y(cost))).collect()))
    };
    let (x, legend) = (("clients", 100.0), SeriesLabelPosition::UpperLeft);
    let panel = Panel { title: "(b) Contention for one record: work", x, y: ("writes", 2500.0), legend };
    panel.draw(&left, lines(|cost| cost.writes))?;
    let panel =
        Panel { title: "(b) Contention for one record: time", y: ("seconds until all are done", 70.0), ..panel };
    panel.draw(&right, lines(|cost| cost.millis / 1000.0))?;
    Ok(picture.present()?)
}

impl Panel<'_> {
    fn draw<'a>(
        &self,
        area: &DrawingArea<SVGBackend<'_>, Shift>,
        lines: impl Iterator<Item = Line<'a>>,
    ) -> Result<(), Box<dyn Error>> {
        let font = ("sans-serif", 17);
        let mut chart = ChartBuilder::on(area)
            .caption(self.title, ("sans-serif", 21))
            .margin(16)
            .x_label_area_size(44)
            .y_label_area_size(68)
            .build_cartesian_2d(0.0..self.x.1, 0.0..self.y.1)?;
        let plain = |value: &f64| value.to_string();
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(font).axis_desc_style(font);
        mesh.x_desc(self.x.0)
            .y_desc(self.y.0)
            .y_labels(8)
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .draw()?;
        for (name, points) in lines {
            let style = colour(name).stroke_width(2);
            let series = chart.draw_series(LineSeries::new(points, style))?;
            series.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        Ok(chart
            .configure_series_labels()
            .position(self.legend.clone())
            .label_font(font)
            .background_style(WHITE)
            .draw()?)
    }
}

/// From Okabe and Ito's palette, which stays distinct under colour blindness.
fn colour(strategy: &str) -> RGBColor {
    match strategy {
        "no jitter" => RGBColor(213, 94, 0),
        "full" => RGBColor(0, 114, 178),
        "equal" => RGBColor(0, 158, 115),
        "decorrelated" => RGBColor(204, 121, 167),
        _ => BLACK,
    }
}
