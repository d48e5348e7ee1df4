//! One chart of a picture.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

/// From Okabe and Ito's palette, which stays distinct under colour blindness.
pub const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub const DARK_BLUE: RGBColor = RGBColor(0, 114, 178);
pub const SEA_GREEN: RGBColor = RGBColor(0, 158, 115);

type Line<'a> = (&'a str, Vec<(f64, f64)>);

pub struct Panel<'a> {
    pub title: &'a str,
    pub x: (&'a str, f64),
    pub y: (&'a str, f64),
    pub legend: SeriesLabelPosition,
    pub colour: fn(&str) -> RGBColor,
}

impl Panel<'_> {
    pub fn draw<'a>(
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
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(font)
            .axis_desc_style(font);
        mesh.x_desc(self.x.0)
            .y_desc(self.y.0)
            .y_labels(8)
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .draw()?;
        for (name, points) in lines {
            let style = (self.colour)(name).stroke_width(2);
            let series = chart.draw_series(LineSeries::new(points, style))?;
            series
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        Ok(chart
            .configure_series_labels()
            .position(self.legend.clone())
            .label_font(font)
            .background_style(WHITE)
            .draw()?)
    }
}
