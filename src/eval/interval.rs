//! Estimates with 95% intervals.

use itertools::Itertools;
use serde::Serialize;

const Z: f64 = 1.96;
const RESAMPLES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// `None` for the mean of a single value.
    pub interval: Option<(f64, f64)>,
}

/// Estimates a proportion with Wilson's interval, which is also accurate near 0 and 1.
pub fn share(hits: usize, total: usize) -> Option<Estimate> {
    let n = total as f64;
    let value = mean_of(hits as f64, total)?;
    let centre = value + Z * Z / (2.0 * n);
    let margin = Z * (value * (1.0 - value) / n + Z * Z / (4.0 * n * n)).sqrt();
    let bound = |sign: f64| ((centre + sign * margin) / (1.0 + Z * Z / n)).clamp(0.0, 1.0);
    Some(Estimate {
        value,
        interval: Some((bound(-1.0), bound(1.0))),
    })
}

/// Estimates events per case with the score interval of a Poisson count. Its upper bound is never 0.
pub fn rate(events: usize, cases: usize) -> Option<Estimate> {
    let count = events as f64;
    let margin = Z * (count + Z * Z / 4.0).sqrt();
    let bound = |sign: f64| (count + Z * Z / 2.0 + sign * margin).max(0.0) / cases as f64;
    Some(Estimate {
        value: mean_of(count, cases)?,
        interval: Some((bound(-1.0), bound(1.0))),
    })
}

/// Estimates a mean with a seeded bootstrap, because costs and times are skewed.
pub fn mean(values: &[f64]) -> Option<Estimate> {
    let value = mean_of(values.iter().sum(), values.len())?;
    let mut random = fastrand::Rng::with_seed(0);
    let mut resample = || {
        values
            .iter()
            .map(|_| values[random.usize(..values.len())])
            .sum::<f64>()
    };
    let means = (0..RESAMPLES)
        .map(|_| resample() / values.len() as f64)
        .sorted_by(f64::total_cmp)
        .collect_vec();
    let tail = RESAMPLES / 40;
    Some(Estimate {
        value,
        interval: (values.len() > 1).then(|| (means[tail], means[RESAMPLES - 1 - tail])),
    })
}

/// The p-value of the two-sided sign test: how often coin tosses would split at least this unevenly.
pub fn sign_test(gained: usize, lost: usize) -> f64 {
    let tosses = gained + lost;
    let mut log_chance = -(tosses as f64) * std::f64::consts::LN_2;
    let mut tail = 0.0;
    for heads in 0..=gained.min(lost) {
        tail += log_chance.exp();
        log_chance += ((tosses - heads) as f64 / (heads + 1) as f64).ln();
    }
    (2.0 * tail).min(1.0)
}

fn mean_of(sum: f64, count: usize) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(estimate: Option<Estimate>) -> String {
        let (low, high) = estimate.unwrap().interval.unwrap();
        format!("{low:.3} {high:.3}")
    }

    #[test]
    fn intervals_match_known_values() {
        assert_eq!(rounded(share(16, 20)), "0.584 0.919");
        assert_eq!(rounded(share(0, 10)), "0.000 0.278");
        assert_eq!(rounded(rate(0, 10)), "0.000 0.384");
        assert_eq!(rounded(rate(3, 10)), "0.102 0.882");
        assert_eq!(
            format!("{:.4} {}", sign_test(1, 9), sign_test(0, 0)),
            "0.0215 1"
        );
    }

    #[test]
    fn too_few_samples_give_no_figure() {
        assert_eq!((share(0, 0), rate(0, 0), mean(&[])), (None, None, None));
        assert_eq!(
            mean(&[2.0]),
            Some(Estimate {
                value: 2.0,
                interval: None
            })
        );
        let (low, high) = mean(&[1.0, 2.0, 3.0, 10.0]).unwrap().interval.unwrap();
        assert!((1.0..4.0).contains(&low) && (4.0..10.0).contains(&high));
    }
}
