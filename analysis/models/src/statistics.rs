//! Statistics that outliers do not move.

/// NaN if there is none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(&sorted(values), 0.5)
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let place = share * last as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    if below == above { below } else { below + place.fract() * (above - below) }
}

/// The standard deviation of errors around zero, without the few that lie far out.
pub fn scale(errors: impl IntoIterator<Item = f64>) -> f64 {
    let sizes = sorted(errors.into_iter().map(f64::abs));
    let limit = 3.0 * quantile(&sizes, 0.5) / 0.6745;
    let kept = &sizes[..sizes.partition_point(|&size| size <= limit)];
    (kept.iter().map(|size| size * size).sum::<f64>() / kept.len().max(1) as f64).sqrt()
}
