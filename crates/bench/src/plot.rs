//! Draws the indexes' recall, latency and memory against their size.

use std::path::Path;

use plotters::prelude::*;
use veilrag::Index;

use crate::Failure;
use crate::indexes::Line;

type Panel = (&'static str, fn(&Line) -> f64);

const PANELS: [Panel; 4] = [
    ("recall@10", |line| line.recall),
    ("engine's memory, MB", |line| line.resident_bytes as f64 / 1e6),
    ("ms to the answer, on loopback", |line| line.near[0]),
    ("ms to the answer, 80 ms away", |line| line.far[0]),
];
/// Told apart in any colour vision. The darker is for the longer vectors.
const COLOURS: [[RGBColor; 2]; 2] =
    [[RGBColor(86, 180, 233), RGBColor(0, 70, 140)], [RGBColor(240, 170, 0), RGBColor(170, 60, 0)]];

/// Of two lines for one index and size, the later counts.
pub fn draw(path: &Path, mut lines: Vec<Line>) -> Result<(), Failure> {
    let key = |line: &Line| (line.index == Index::Compass, line.dimension, line.count);
    lines.reverse();
    lines.sort_by_key(key);
    lines.dedup_by_key(|line| key(line));
    let shortest = lines.iter().map(|line| line.dimension).min();
    let range = |of: fn(&Line) -> f64, margin: f64| {
        let (least, most) =
            lines.iter().map(of).fold((f64::MAX, 0.0), |(a, b), it| (it.min(a), it.max(b)));
        least / margin..most * margin
    };
    let page = SVGBackend::new(path, (900, 620)).into_drawing_area();
    page.fill(&WHITE)?;
    for (at, (area, (title, of))) in page.split_evenly((2, 2)).iter().zip(PANELS).enumerate() {
        // Recall lies so near 1 that its axis would have no mark on a logarithmic scale.
        let is_linear = at == 0;
        let scale = |value: f64| if is_linear { value } else { value.log10() };
        let values = range(of, if is_linear { 1.003 } else { 1.3 });
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 18))
            .margin(14)
            .x_label_area_size(38)
            .y_label_area_size(48)
            .build_cartesian_2d(
                range(|line| line.count as f64, 1.3).log_scale(),
                scale(values.start)..scale(values.end),
            )?;
        let label = |value: &f64| match 10_f64.powf(*value) {
            _ if is_linear => format!("{value:.2}"),
            plain @ ..10.0 => format!("{plain:.1}"),
            plain => format!("{plain:.0}"),
        };
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("vectors").x_label_formatter(&|count| format!("{count:.0}"));
        mesh.label_style(("sans-serif", 14))
            .y_labels(6)
            .y_label_formatter(&label)
            .max_light_lines(0)
            .draw()?;
        for curve in lines.chunk_by(|a, b| (a.index, a.dimension) == (b.index, b.dimension)) {
            let Line { index, dimension, .. } = curve[0];
            let colour = COLOURS[usize::from(index == Index::Compass)]
                [usize::from(Some(dimension) != shortest)];
            let points = curve.iter().map(|line| (line.count as f64, scale(of(line))));
            let style = colour.filled().stroke_width(2);
            chart
                .draw_series(LineSeries::new(points, style).point_size(3))?
                .label(format!("{index:?}, {dimension} dimensions"))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        if at == 0 {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::LowerLeft).label_font(("sans-serif", 14));
            legend.background_style(WHITE).draw()?;
        }
    }
    Ok(page.present()?)
}
