//! Shares and means, with their 95% confidence intervals.

use serde::Serialize;

/// The point of the normal distribution with 2.5% above it.
const Z: f64 = 1.96;
/// The same point of Student's distribution, for 1 to 10 degrees of freedom.
const T: [f64; 10] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
];

/// How often something happened. The bounds are Wilson's, and lie between 0 and 1.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Share {
    pub count: usize,
    pub of: usize,
    pub low: f64,
    pub high: f64,
}

impl Share {
    pub(super) fn new(count: usize, of: usize) -> Self {
        let mut share = Self {
            count,
            of,
            low: 0.0,
            high: 1.0,
        };
        if of > 0 {
            let hits = count as f64;
            let trials = of as f64;
            let centre = hits + Z * Z / 2.0;
            let margin = Z * (hits * (trials - hits) / trials + Z * Z / 4.0).sqrt();
            share.low = ((centre - margin) / (trials + Z * Z)).max(0.0);
            share.high = ((centre + margin) / (trials + Z * Z)).min(1.0);
        }
        share
    }
}

/// The mean of amounts that are never negative. The bounds are Student's.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Mean {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Mean {
    /// `None` for fewer than two amounts, which have no spread.
    pub(super) fn of(amounts: &[f64]) -> Option<Self> {
        let index = amounts.len().checked_sub(2)?;
        let size = amounts.len() as f64;
        let freedom = size - 1.0;
        let mean = amounts.iter().sum::<f64>() / size;
        let squares: f64 = amounts.iter().map(|it| (it - mean).powi(2)).sum();
        // Past the table, the first terms of the series are right to two decimal places.
        let series = Z + 2.372 / freedom + 2.823 / freedom.powi(2);
        let margin = T.get(index).unwrap_or(&series) * (squares / freedom / size).sqrt();
        Some(Self {
            mean,
            low: (mean - margin).max(0.0),
            high: mean + margin,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_of_a_share_are_wilsons() {
        for (count, of, bounds) in [
            (0, 10, "0.000 0.278"),
            (5, 10, "0.237 0.763"),
            (10, 10, "0.722 1.000"),
            (0, 0, "0.000 1.000"),
        ] {
            let Share { low, high, .. } = Share::new(count, of);
            assert_eq!(format!("{low:.3} {high:.3}"), bounds);
        }
    }

    #[test]
    fn the_bounds_of_a_mean_are_students() {
        let bounds = |amounts: &[f64]| {
            Mean::of(amounts).map(|it| format!("{:.2} {:.2} {:.2}", it.low, it.mean, it.high))
        };
        assert_eq!(bounds(&[9.0, 10.0, 11.0]).unwrap(), "7.52 10.00 12.48");
        let twenty = Vec::from_iter((1..=20).map(f64::from));
        assert_eq!(bounds(&twenty).unwrap(), "7.73 10.50 13.27");
        assert_eq!(bounds(&[1.0]), None);
    }
}
