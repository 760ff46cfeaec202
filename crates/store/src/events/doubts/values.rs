//! Values that would turn likes into dislikes.

use alsike_engine::weighting::{RatingScale, ValueKind};

use super::{AS_IT_IS, Evidence};
use crate::profile::LEAST_ROWS;

/// At most one value in this many is a stray.
const STRAY_RATIO: usize = 500;
/// A 0 means "not rated" if it is at least one value in this many, and far commoner than any low rating.
const ZERO_RATIO: usize = 20;
const FAR_COMMONER: usize = 3;
/// Anything lower is a stray, and no marker such as -1 or -999.
const LEAST_MARKER: f32 = -9999.0;
const HIGH_MARKERS: [f32; 2] = [99.0, 999.0];

impl Evidence<'_> {
    pub(super) fn of_values(&self) -> Option<String> {
        let options = self.options;
        let all = self.reading.tally.count(|_| true);
        if all < LEAST_ROWS || options.flags.rating_scale.is_some() {
            return None;
        }
        match self.reading.remarks.alternatives.values {
            Some(ValueKind::Ratings) if options.scale_matters => {
                self.of_strays(all).or_else(|| self.of_unrated(all)).or_else(|| self.of_few_likes(all))
            }
            Some(ValueKind::Ratings) if options.predicts_ratings => self.of_unrated(all),
            Some(ValueKind::Counts) => self.of_no_counts(all),
            _ => None,
        }
    }

    /// A few stray ratings stretch the scale.
    fn of_strays(&self, all: usize) -> Option<String> {
        let tally = &self.reading.tally;
        let (least, most) = tally.range?;
        let kinds = [
            (tally.count(|it| it > 5.0), most),
            (tally.count(|it| it > 10.0), most),
            (tally.count(|it| it < 0.0), least),
        ];
        let (count, example) = kinds.into_iter().find(|&(count, _)| count > 0 && count * STRAY_RATIO <= all)?;
        Some(format!(
            "has {count} of {all} ratings far from the rest, such as {example}; \
             give the scale, as in --rating-scale 1..5, which names any row outside it, or pass --values counts"
        ))
    }

    fn of_unrated(&self, all: usize) -> Option<String> {
        let tally = &self.reading.tally;
        let (least, most) = tally.range?;
        let values: Vec<(f32, usize)> = tally.values().collect();
        let (&[(lowest, low_count), (above, _)], &[(below, _), (_, high_count)]) =
            (values.first_chunk()?, values.last_chunk()?);
        let is_low_rating = |rating: f32| rating > 0.0 && rating <= 0.4 * most;
        let commonest_low = values.iter().filter(|it| is_low_rating(it.0)).map(|it| it.1).max().unwrap_or(0);
        let are_many_zeros = low_count * ZERO_RATIO >= all && low_count > FAR_COMMONER * commonest_low;
        let (marker, count, seen, scale) = match lowest {
            ..0.0 if least >= LEAST_MARKER && above >= 0.0 => {
                (least, low_count, "and no other is negative", (above, most))
            }
            0.0 if are_many_zeros => (0.0, low_count, "far more than of any low rating", (above, most)),
            _ if HIGH_MARKERS.contains(&most) && below <= 10.0 => {
                (most, high_count, "and no other is over 10", (least, below))
            }
            _ => return None,
        };
        let scale = RatingScale::fitting(scale.0, scale.1).filter(|scale| scale.highest > 1.0)?;
        let whole = RatingScale { lowest: scale.lowest.min(marker), highest: scale.highest.max(marker) };
        Some(format!(
            "has {count} of {all} ratings that are {marker}, {seen}; if that means \"not rated\", \
             pass --unrated {marker} --rating-scale {scale}, and else --rating-scale {whole}"
        ))
    }

    /// Counts in a column called `rating` are mostly 1, which is the worst of ratings.
    fn of_few_likes(&self, all: usize) -> Option<String> {
        let scale = self.meaning.rating_scale?;
        let likes = self.reading.tally.count(|rating| scale.is_like(rating));
        (10 * likes <= all).then(|| {
            format!(
                "has ratings that fit the scale {scale}, but on it all but {likes} of {all} are dislikes; \
                 if they count something, pass --values counts, and else give the scale with --rating-scale"
            )
        })
    }

    fn of_no_counts(&self, all: usize) -> Option<String> {
        let tally = &self.reading.tally;
        let column = self.reading.columns.value.as_deref()?;
        let negative = tally.count(|count| count < 0.0);
        let seen = match () {
            _ if 10 * negative >= 9 * all => {
                format!("{negative} of {all} values in {column} that are negative, and so dislikes")
            }
            _ if tally.count(|count| count > 0.0) == 0 && self.reading.columns.event.is_none() => {
                format!("no value above 0 in {column}, and so no likes")
            }
            _ => return None,
        };
        Some(format!("has {seen}; for each row to count 1, pass --value-column none, or {AS_IT_IS}"))
    }
}
