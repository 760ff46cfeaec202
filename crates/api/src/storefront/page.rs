//! Several scenarios in one request, with no item twice.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use alsike_engine::recommender::ListOptions;
use alsike_state::shown::{ListId, ShownList, ShownPage};
use alsike_state::{Arm, now, secret};
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use super::Storefront;
use super::experiment::Running;
use super::scenario::{Scenario, Subject};
use super::versions::Versions;
use crate::live::Served;
use crate::requests::limits::{Bounded, within_limit};
use crate::requests::options::MAX_IDS;
use crate::requests::request::MAX_CART;
use crate::requests::rules::{arguments, params_by_name};
use crate::requests::{Answer, HistoryEntry, Id, Invalid, ListReply, Param, Question, present_id, search};

const MAX_ROWS: usize = 20;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct PageRequest {
    /// One for each row. An item goes to the first row that would list it.
    #[schema(min_items = 1, max_items = 20)]
    #[serde(deserialize_with = "Bounded::<_, MAX_ROWS>::required")]
    pub scenarios: Vec<String>,
    /// With a token, that token's user. A page with no user is in no experiment.
    pub user_id: Option<Id>,
    /// As for `/predict`.
    #[schema(max_items = 100000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_IDS>::optional")]
    pub history: Option<Vec<HistoryEntry>>,
    /// The product or the cart that the page is about: for rows of similar items, and for `item.name` in conditions.
    #[schema(max_items = 1000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_CART>::optional")]
    pub item_ids: Option<Vec<Id>>,
    /// What rows of search results search for.
    pub text: Option<String>,
    /// Values for `:name` in the scenarios' conditions, in place of any that those have.
    #[schema(value_type = Option<Object>)]
    #[serde(default, deserialize_with = "params_by_name")]
    pub params: Option<Vec<(String, Param)>>,
}

/// Gives the place of a space that a `column` allows, and a text's vector there.
pub type Embed<'a, E> = &'a dyn Fn(&Served, Option<&str>, &str) -> Result<(usize, Vec<f32>), E>;

fn no_encoder(_: &Served, _: Option<&str>, _: &str) -> Result<(usize, Vec<f32>), Invalid> {
    Err(Invalid::at("text", "only a server can search for text"))
}

/// A row's scenario, and the variant of it that its user gets.
pub struct Heading<'a> {
    pub scenario: &'a str,
    pub experiment: Option<&'a str>,
    pub variant: Option<&'a str>,
    arm: Arm,
}

/// A request for a page that has been checked, and can be answered.
pub struct Page<'a> {
    user: Option<String>,
    rows: Vec<(Heading<'a>, Question<'a>)>,
}

pub struct Row<'a> {
    pub heading: Heading<'a>,
    pub list_id: ListId,
    pub answer: Answer<'a>,
}

/// It serialises as the JSON reply of `/page`.
pub struct PageAnswer<'a> {
    user: Option<String>,
    pub rows: Vec<Row<'a>>,
}

fn in_scenario(name: &str) -> impl Fn(Invalid) -> Invalid {
    move |invalid| invalid.during(&format!("scenario `{name}`"))
}

impl Scenario {
    fn question<'a, E: From<Invalid>>(
        &'a self,
        served: &'a Served,
        (name, page): (&str, &'a PageRequest),
        embed: Embed<E>,
    ) -> Result<Question<'a>, E> {
        let request = &self.request;
        let column = request.column.as_deref();
        let item_ids = page.item_ids.as_deref().filter(|ids| !ids.is_empty()).or(request.item_ids.as_deref());
        let text = page.text.as_deref().or(request.text.as_deref()).filter(|_| matches!(self.subject, Subject::Search));
        let checked = || {
            let question = Question::new(served, page.user_id.as_ref(), &request.options)?.explained(request.explain);
            let mut question = question
                .after(page.history.as_deref().unwrap_or_default())?
                .about_items(item_ids.unwrap_or_default())?;
            question.options.params.extend(arguments(&page.params));
            match (self.subject, text, &request.vector) {
                (Subject::Person, ..) => Ok(question),
                (Subject::Popular(kind), ..) => Ok(question.of_popular(kind)),
                (Subject::Similar(kind), ..) => question.of_similar(kind),
                (Subject::Search, Some(text), _) => search::check_text(text).map(|()| question),
                (Subject::Search, None, Some(vector)) => {
                    let space = search::space_of_vector(&served.recommender.embeddings()?.spaces, column, vector)?;
                    Ok(question.near(space, vector.clone()))
                }
                (Subject::Search, None, None) => Err(Invalid::at("text", "is needed for a search")),
            }
        };
        let question = checked().map_err(in_scenario(name))?;
        let Some(text) = text else { return Ok(question) };
        let (space, vector) = embed(served, column, text)?;
        Ok(question.near(space, vector))
    }
}

impl Versions {
    fn storefront(&self) -> &Storefront {
        &self.current.storefront
    }

    fn scenario(&self, name: &str) -> Result<(&String, &Scenario), Invalid> {
        let missing = || Invalid::at("scenarios", format!("there is no scenario `{name}`"));
        self.storefront().scenarios.get_key_value(name).ok_or_else(missing)
    }

    /// A page enters an experiment only if every variant can answer it here, or those that can would be favoured.
    fn experiment_on(&self, scenario: &str, page: &PageRequest) -> Option<&Running> {
        let is_loaded = |version: &Option<String>| self.get(version.as_deref()).is_some();
        let running = self.storefront().running.get(scenario).filter(|running| running.needs.are_met_by(page));
        running.filter(|running| running.variants.iter().all(|it| is_loaded(&it.scenario.request.model_version)))
    }

    pub(super) fn question<'a, E: From<Invalid>>(
        &'a self,
        scenario: &'a Scenario,
        (name, page): (&str, &'a PageRequest),
        embed: Embed<E>,
    ) -> Result<Question<'a>, E> {
        // The reply's `model_version` says which it was.
        let served = self.get(scenario.request.model_version.as_deref()).unwrap_or(&self.current);
        let mut fill = None;
        for &filling in scenario.with_fills(&self.storefront().scenarios).map_err(in_scenario(name))?[1..].iter().rev()
        {
            fill = Some(Box::new(filling.question(served, (name, page), embed)?.filled_from(fill)));
        }
        Ok(scenario.question(served, (name, page), embed)?.filled_from(fill))
    }

    /// One scenario as it is saved, outside any experiment, as for a file of lists.
    pub fn scenario_question<'a>(&'a self, name: &str, page: &'a PageRequest) -> Result<Question<'a>, Invalid> {
        self.question(self.scenario(name)?.1, (name, page), &no_encoder)
    }

    /// Whether answering may need an encoder, and so may take long.
    pub fn may_embed(&self, request: &PageRequest) -> bool {
        let storefront = self.storefront();
        let searches = |scenario: &Scenario| {
            let has_text = |it: &Scenario| request.text.is_some() || it.request.text.is_some();
            let chain = scenario.with_fills(&storefront.scenarios).unwrap_or_default();
            chain.into_iter().any(|it| matches!(it.subject, Subject::Search) && has_text(it))
        };
        request.scenarios.iter().any(|name| {
            let variants = storefront.running.get(name).into_iter().flat_map(|running| &running.variants);
            storefront.scenarios.get(name).into_iter().chain(variants.map(|variant| &variant.scenario)).any(searches)
        })
    }

    /// For a page that searches for no text.
    pub fn page<'a>(&'a self, request: &'a PageRequest) -> Result<Page<'a>, Invalid> {
        self.page_with(request, &no_encoder)
    }

    pub fn page_with<'a, E: From<Invalid>>(&'a self, request: &'a PageRequest, embed: Embed<E>) -> Result<Page<'a>, E> {
        if within_limit("scenarios", &request.scenarios, MAX_ROWS)?.is_empty() {
            return Err(Invalid::at("scenarios", "needs at least one name").into());
        }
        // An id that no event can have, such as an empty one, is nobody's.
        let user = request.user_id.as_ref().and_then(|id| present_id("user_id", self.current.user_id(&id.text())).ok());
        // A tab that was open at the login still asks as the visitor.
        let user = user.map(|id| self.current.logged_in_as(&id).unwrap_or(id));
        let mut rows = Vec::new();
        for name in &request.scenarios {
            let (name, mut scenario) = self.scenario(name)?;
            let mut heading = Heading { scenario: name, experiment: None, variant: None, arm: Arm::default() };
            if let Some((running, user)) = self.experiment_on(name, request).zip(user.as_ref()) {
                let arm = running.arm_of(&self.current, user);
                let variant = &running.variants[arm.variant];
                heading = Heading { experiment: Some(&running.name), variant: Some(&variant.name), arm, ..heading };
                scenario = &variant.scenario;
            }
            rows.push((heading, self.question(scenario, (name, request), embed)?));
        }
        Ok(Page { user, rows })
    }
}

/// With the time, it tells a page from all others. It starts at random, to keep replicas apart.
static NONCE: LazyLock<AtomicU32> = LazyLock::new(|| u32::from_str_radix(&secret::<4>(), 16).unwrap_or(0).into());

impl<'a> Page<'a> {
    pub fn questions(&mut self) -> impl Iterator<Item = &mut Question<'a>> {
        self.rows.iter_mut().map(|(_, question)| question)
    }

    /// Ranks the rows from the top down.
    pub fn answer(self) -> Result<PageAnswer<'a>, Invalid> {
        let page = ListId { time: now(), nonce: NONCE.fetch_add(1, Ordering::Relaxed), row: 0 };
        let mut rows = Vec::<Row>::new();
        for (heading, mut question) in self.rows {
            let model = question.served.recommender.model();
            let shown = rows.iter().flat_map(|row| row.answer.items()).filter_map(|(id, _)| model.find_item(id));
            let ListOptions { exclude, .. } = &mut question.options;
            *exclude = shown.chain(exclude.iter().copied()).collect();
            let answer = question.answer().map_err(in_scenario(heading.scenario))?;
            rows.push(Row { heading, list_id: ListId { row: rows.len(), ..page }, answer });
        }
        Ok(PageAnswer { user: self.user, rows })
    }
}

impl PageAnswer<'_> {
    /// As a [`Recorder`](crate::results::Recorder) takes it.
    pub fn shown(&self) -> ShownPage {
        let lists = self.rows.iter().map(|Row { heading, answer, .. }| ShownList {
            scenario: heading.scenario.into(),
            arm: heading.arm,
            model_version: answer.question.served.manifest.version.as_str().into(),
            items: answer.items().map(|(id, _)| id.into()).collect(),
        });
        let ListId { time, nonce, .. } = self.rows[0].list_id;
        ShownPage::new(time, nonce, self.user.as_deref(), &Vec::from_iter(lists))
    }
}

#[derive(Serialize, ToSchema)]
pub struct PageReply<'a> {
    /// One for each scenario, in order.
    rows: Vec<RowReply<'a>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Row)]
struct RowReply<'a> {
    scenario: &'a str,
    /// Send it with the clicks and purchases that this row leads to.
    list_id: String,
    /// Null outside an experiment, as is `variant`.
    #[schema(required = true)]
    experiment: Option<&'a str>,
    #[schema(required = true)]
    variant: Option<&'a str>,
    #[serde(flatten)]
    #[schema(inline)]
    list: ListReply<'a>,
}

impl Serialize for PageAnswer<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let rows = self.rows.iter().map(|Row { heading, list_id, answer }| RowReply {
            scenario: heading.scenario,
            list_id: list_id.to_string(),
            experiment: heading.experiment,
            variant: heading.variant,
            list: answer.reply(),
        });
        PageReply { rows: rows.collect() }.serialize(out)
    }
}
