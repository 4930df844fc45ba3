//! Robust statistics. A statistic of no samples is absent, never a sentinel.

/// The value that `fraction` of the samples lie below, interpolated between neighbours.
pub fn quantile(samples: &[f64], fraction: f64) -> Option<f64> {
    let position = samples.len().checked_sub(1)? as f64 * fraction;
    let mut samples = samples.to_vec();
    let (lesser, &mut above, _) = samples.select_nth_unstable_by(position.ceil() as usize, f64::total_cmp);
    let is_between = position.fract() > 0.0;
    let below = if is_between { lesser.iter().copied().max_by(f64::total_cmp)? } else { above };
    Some(below + (above - below) * position.fract())
}

pub fn median(samples: &[f64]) -> Option<f64> {
    quantile(samples, 0.5)
}

pub fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

pub fn maximum(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    samples.into_iter().reduce(f64::max)
}

/// The interquartile range over the median, scaled to equal the coefficient of variation of
/// normal samples. A few stalls do not move it; a machine that swings between two speeds does.
pub fn noise(samples: &[f64]) -> Option<f64> {
    const NORMAL_INTERQUARTILE_RANGE: f64 = 1.349;
    if samples.len() < 2 {
        return None;
    }
    let range = quantile(samples, 0.75)? - quantile(samples, 0.25)?;
    Some(range / NORMAL_INTERQUARTILE_RANGE / median(samples)?).filter(|noise| noise.is_finite())
}

/// Whether the median is known to half a percent, and the two halves of the run agree to one.
pub fn has_settled(samples: &[f64]) -> bool {
    const MEDIAN_ERROR_FACTOR: f64 = 1.253;
    let (early, late) = samples.split_at(samples.len() / 2);
    let (Some(noise), Some(early), Some(late)) = (noise(samples), median(early), median(late)) else {
        return false;
    };
    MEDIAN_ERROR_FACTOR * noise / (samples.len() as f64).sqrt() < 0.005 && (late / early - 1.0).abs() < 0.01
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate_and_need_a_sample() {
        assert_eq!(median(&[4.0, 1.0, 3.0, 2.0]), Some(2.5));
        assert_eq!(quantile(&[1.0, 2.0, 3.0], 1.0), Some(3.0));
        assert_eq!((median(&[]), noise(&[1.0]), maximum([]), mean(&[])), (None, None, None, None));
    }

    #[test]
    fn one_stall_is_not_noise_but_two_speeds_are() {
        assert_eq!(noise(&[100.0, 100.0, 3.0, 100.0, 100.0]), Some(0.0));
        assert!(noise(&[100.0, 50.0, 100.0, 50.0, 100.0]).unwrap() > 0.3);
    }

    #[test]
    fn a_sagging_rate_has_not_settled() {
        let sagging: Vec<f64> = (0..100).map(|step| 100.0 - 0.04 * f64::from(step)).collect();
        assert!(!has_settled(&sagging));
        assert!(has_settled(&[100.0, 100.1, 99.9, 100.0, 100.1, 99.9]));
    }
}
