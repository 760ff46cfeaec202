//! Stops a run whose values are probably not what they were taken for.

use alsike_engine::weighting::RatingScale;

use super::options::{ColumnNames, ReadOptions};

/// Fewer values than this say little about their column.
const LEAST_VALUES: usize = 100;
/// At most one value in this many is a stray.
const STRAY_RATIO: usize = 500;
/// Seconds since 1970, in 1985.
const EARLIEST_TIME: f32 = 5e8;

/// In a file with no header, the third column is the value by its place alone.
pub(super) fn of_third_column(values: &[f32], found: &ColumnNames, options: &ReadOptions) -> Option<String> {
    let is_by_place = options.flags.columns.value.is_none() && found.value.as_deref() == Some("column_3");
    let are_times = !values.is_empty() && values.iter().all(|&value| value > EARLIEST_TIME);
    (is_by_place && found.time.is_none() && are_times).then(|| {
        "has no header, and its third column looks like times; pass --time-column 3 --value-column none, or else --value-column 3".into()
    })
}

/// A few stray ratings, or counts in a column called `rating`, stretch the scale and so turn likes into dislikes.
pub(super) fn of_guessed_scale(ratings: &[f32], scale: Option<RatingScale>) -> Option<String> {
    if ratings.len() < LEAST_VALUES {
        return None;
    }
    let strays = |is_stray: fn(f32) -> bool| {
        let mut strays = ratings.iter().filter(|&&rating| is_stray(rating));
        let first = strays.next()?;
        let count = 1 + strays.count();
        (count * STRAY_RATIO <= ratings.len())
            .then(|| format!("has {count} of {} ratings far from the rest, such as {first}", ratings.len()))
    };
    let few_likes = |scale: RatingScale| {
        let likes = ratings.iter().filter(|&&rating| scale.is_like(rating)).count();
        (scale.highest > 5.0 && likes < ratings.len() / 10)
            .then(|| format!("has ratings that fit the scale {scale}, but on it all but {likes} are dislikes"))
    };
    let doubt = strays(|rating| rating > 5.0)
        .or_else(|| strays(|rating| rating > 10.0))
        .or_else(|| strays(|rating| rating < 0.0))
        .or_else(|| few_likes(scale?))?;
    Some(format!(
        "{doubt}; give the scale, as in --rating-scale 1..5, which names any row outside it, or pass --values counts"
    ))
}
