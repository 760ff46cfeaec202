//! Whether the values are counts, ratings, or flags for what came of an impression.

use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_tables::error::Result;
use alsike_tables::names;

use super::by_name::OTHER_NAMES;
use super::{EVENT, Finder, ITEM, Judgement, USER, VALUE};

/// Names of a column that is 1 for a click and 0 for an item that was only shown.
pub(super) const FLAGS: &str = "click clicked isclick isclicked hasclick clk label target";
/// Names that leave it to the content whether values are ratings.
pub(super) const SCORES: &str = "label target score grade vote rate note nota bewertung valoracion puntuacion voto";
/// Fewer values than this are counts, unless their name says otherwise.
const LEAST_RATINGS: usize = 10;
/// It takes this many values to show that none goes above 5.
const LEAST_CAPPED: usize = 100;
/// A pair is hardly ever rated twice.
const MOST_REPEATS: f64 = 0.02;
/// People rate what they like, while most counts are 1. Below the first share of likes values are counts, and from the
/// second they are ratings.
const UNCLEAR_LIKES: std::ops::Range<f64> = 0.2..0.4;

impl Finder<'_> {
    pub(super) fn judge_values(&mut self) -> Result<Judgement> {
        let given = self.options.flags.values;
        let Some(column) = self.found[VALUE] else {
            return Ok(Judgement { values: given.or(Some(ValueKind::Counts)), ..Judgement::default() });
        };
        let steps = self.table.path(column).and_then(|path| path.keys.last());
        let name = steps.map_or(self.name(column), String::as_str).to_owned();
        let says_counts = [names::VALUE, OTHER_NAMES[VALUE]].concat().iter().any(|tier| names::is_among(&name, tier))
            && !names::is_among(&name, SCORES)
            || names::ends_in(&name, "count counts quantity qty");
        let is_flag = names::is_among(&name, FLAGS) && self.sample.of(column).is_flag();
        let values = match given {
            Some(values) => values,
            None if names::is_among(&name, names::RATING) || names::ends_in(&name, "rating stars") => {
                ValueKind::Ratings
            }
            None if !says_counts && self.look_like_ratings(column)? => {
                self.notes.push(format!("{name} fits a scale and no pair comes twice, so it holds ratings"));
                ValueKind::Ratings
            }
            None => ValueKind::Counts,
        };
        Ok(Judgement {
            values: Some(values),
            counts_blanks: values == ValueKind::Counts && !is_flag,
            paths: Vec::new(),
        })
    }

    fn look_like_ratings(&self, column: usize) -> Result<bool> {
        let [Some(user), Some(item)] = [self.found[USER], self.found[ITEM]] else { return Ok(false) };
        let profile = self.sample.of(column);
        // A 0 or a -1 may mean "not rated", which is asked about once all is read.
        let rated = || profile.numbers.iter().map(|&number| number as f32).filter(|&number| number > 0.0);
        let most = rated().fold(0.0, f32::max);
        let may_be_ratings = self.found[EVENT].is_none()
            && profile.is_small_scale()
            && profile.numbers.iter().all(|&number| number >= -1.0 && (2.0 * number).fract() == 0.0)
            && rated().count() >= LEAST_RATINGS
            && most >= 4.0
            && self.sample.of(user).repeated_pairs(self.sample.of(item)) <= MOST_REPEATS;
        let Some(scale) = RatingScale::fitting(1.0, most).filter(|_| may_be_ratings) else { return Ok(false) };
        let likes = rated().filter(|&rating| scale.is_like(rating)).count() as f64 / rated().count() as f64;
        let fills_scale = most == 5.0 && profile.values.len() == 5 && rated().count() >= LEAST_CAPPED;
        if UNCLEAR_LIKES.contains(&likes) && fills_scale && self.options.scale_matters {
            return Err(self.fail(format!(
                "has values from 1 to 5 in {}, which are mostly low and may be ratings or counts; \
                 pass --values ratings, or else --values counts",
                self.name(column)
            )));
        }
        Ok(likes >= UNCLEAR_LIKES.end)
    }
}
