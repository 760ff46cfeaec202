//! How the input of a training would be read, found from its first rows.

use std::sync::Arc;

use alsike_store::catalog::{CatalogOptions, Listing};
use alsike_store::events::{Start, read_start};
use alsike_trainer::Choices;

use super::job::{Job, catalog_options};
use super::options::Recipe;
use super::progress::Survey;
use crate::absorb::Absorption;
use crate::deployment::Deployment;
use crate::error::{Error, Result};

const EVENT_ROWS: usize = 50_000;
const CATALOG_ROWS: usize = 5000;

pub struct Preview {
    /// Of the rows that were read, without the live state.
    pub survey: Survey,
    /// With those of `params` filled in.
    pub choices: Choices,
    /// Whether those are all the rows. If so, training would stop on `doubt`, and if not, it may.
    pub is_whole: bool,
    pub doubt: Option<Error>,
    pub listing: Option<Listing>,
}

impl Deployment {
    /// Reads the first rows of the events and of the catalogue. It writes nothing, and does not open the live state.
    pub fn preview(&self, recipe: &Recipe) -> Result<Preview> {
        let job = Job::new(self, recipe, &|_| ())?;
        let limited = |sql: &String| {
            format!("SELECT * FROM ({}\n) AS events LIMIT {EVENT_ROWS}", sql.trim_end().trim_end_matches(';'))
        };
        let query = recipe.input.query.as_ref().map(limited);
        let sources = job.sources_with(query.as_deref())?;
        let start = read_start(&sources, &job.read_options, Some(EVENT_ROWS), &Arc::default())?;
        let mut doubt = start.check(&sources, &job.read_options).err();
        let Start { log, reading, is_whole } = start;
        let is_whole = is_whole && (query.is_none() || reading.rows < EVENT_ROWS);

        let options = CatalogOptions { most_rows: Some(CATALOG_ROWS), ..catalog_options(&job.flags, &reading) };
        let catalog = recipe.input.catalog.as_ref().map(|path| alsike_store::catalog::read(path, &log.items, &options));
        let listing = catalog.and_then(|read| read.map_err(|error| _ = doubt.get_or_insert(error)).ok());
        let survey = Survey::of(&log, reading, Absorption::default());
        Ok(Preview { survey, choices: job.choices, is_whole, doubt: doubt.map(Error::from), listing })
    }
}
