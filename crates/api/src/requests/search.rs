//! Which of a model's embeddings a search goes through.

use alsike_engine::content::Space;
use alsike_engine::matrix::zeros;
use alsike_engine::recommender::QueryError;

use super::invalid::Invalid;
use crate::live::Served;

const MAX_TEXT_BYTES: usize = 64 << 10;
pub const NO_ENCODER: &str =
    "the embeddings were not made by `alsike enrich`, so their encoder is not known; send a vector";

pub fn check_text(text: &str) -> Result<(), Invalid> {
    match text.trim().is_empty() || text.len() > MAX_TEXT_BYTES {
        true => Err(Invalid::at("text", "must not be blank, nor longer than 64 KiB")),
        false => Ok(()),
    }
}

/// The spaces that a request's `column` allows, with their places.
pub fn spaces_named<'a>(all: &'a [Space], column: Option<&str>) -> Result<Vec<(usize, &'a Space)>, Invalid> {
    let is_named = |(_, space): &(usize, &Space)| column.is_none_or(|name| name.eq_ignore_ascii_case(&space.name));
    let named: Vec<_> = all.iter().enumerate().filter(is_named).collect();
    let names = || all.iter().map(|space| space.name.as_str()).collect::<Vec<_>>().join(", ");
    if named.is_empty() { Err(Invalid::at("column", format!("must be one of {}", names()))) } else { Ok(named) }
}

/// The spaces whose encoders may take a text or a picture. Those come first whose embeddings were made from such input.
pub fn spaces_to_try<'a>(
    served: &'a Served,
    column: Option<&str>,
    is_image: bool,
) -> Result<Vec<(usize, &'a Space)>, Invalid> {
    let mut spaces = spaces_named(&served.recommender.embeddings()?.spaces, column)?;
    let has_images =
        |space: &Space| served.manifest.record.encoders.get(&space.name).is_some_and(|it| it["image"].is_string());
    spaces.sort_by_key(|(_, space)| has_images(space) != is_image);
    Ok(spaces)
}

/// The place of the one space that `vector` fits.
pub fn space_of_vector(all: &[Space], column: Option<&str>, vector: &[f32]) -> Result<usize, Invalid> {
    let named = spaces_named(all, column)?;
    let (place, space) = match named.iter().filter(|(_, space)| space.width == vector.len()).collect::<Vec<_>>()[..] {
        [] => named[0],
        [only] => *only,
        _ => return Err(Invalid::at("column", "is needed, since several embedding columns have this width")),
    };
    space.write(vector, &mut zeros(space.width)).map_err(QueryError::Vector)?;
    Ok(place)
}
