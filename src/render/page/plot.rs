//! Horizontal bars on one scale. They are laid out by CSS, so their labels stay legible on a narrow screen.

use serde::Serialize;

/// The colour of a bar or a text. It is the name of a CSS class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warn,
    Bad,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Bar {
    pub label: String,
    /// The start of the bar. It is zero unless the bar is a span of time.
    pub from: f64,
    pub to: f64,
    /// The value in words, shown beside the bar.
    pub text: String,
    pub tone: Tone,
    /// A confidence interval, drawn as a whisker.
    pub interval: Option<(f64, f64)>,
}

impl Bar {
    pub fn new(label: impl Into<String>, value: f64, text: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            to: value,
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

/// Bars in percent of the plot's width, for the `plot` macro.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plot(Vec<Bar>);

impl Plot {
    /// Scales the bars so that the longest bar or whisker fills the width.
    pub fn fitted(bars: impl IntoIterator<Item = Bar>) -> Self {
        let bars: Vec<_> = bars.into_iter().collect();
        let end = bars
            .iter()
            .map(|bar| bar.interval.map_or(bar.to, |(_, high)| high.max(bar.to)))
            .fold(0.0, f64::max);
        Self::up_to(end, bars)
    }

    /// Scales the bars so that the value `end` fills the width.
    pub fn up_to(end: f64, bars: impl IntoIterator<Item = Bar>) -> Self {
        let percent = |value: f64| match value / end {
            share if share.is_finite() => (share.clamp(0.0, 1.0) * 1000.0).round() / 10.0,
            _ => 0.0,
        };
        let scale = |bar: Bar| Bar {
            from: percent(bar.from),
            to: percent(bar.to),
            interval: bar
                .interval
                .map(|(low, high)| (percent(low), percent(high))),
            ..bar
        };
        Self(bars.into_iter().map(scale).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_fits_every_bar_and_whisker() {
        let Plot(bars) = Plot::fitted([
            Bar::new("a", 1.0, ""),
            Bar {
                interval: Some((1.0, 4.0)),
                ..Bar::new("b", 2.0, "")
            },
        ]);
        assert_eq!(
            (bars[0].to, bars[1].to, bars[1].interval),
            (25.0, 50.0, Some((25.0, 100.0)))
        );
        assert_eq!(Plot::fitted([Bar::new("none", 0.0, "")]).0[0].to, 0.0);
    }
}
