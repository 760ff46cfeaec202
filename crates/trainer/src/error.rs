//! Why training stops.

use alsike_engine::settings::SettingError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("the factors did not stay finite; raise --reg, or lower --alpha or the values")]
    Diverged,
    #[error(
        "no event is a like: every pair adds up to zero or less, or is rated under the middle of its scale; check --value-column and --rating-scale"
    )]
    NoLikes,
    #[error("--event-weight or --hide-after names `{name}`, but {}", match known.is_empty() {
        true => "the events have no types; see --event-column".into(),
        false => format!("the event types are {}", known.join(", ")),
    })]
    UnknownEventType { name: String, known: Vec<String> },
    #[error("--hide-after names `{0}`, which is no rating and so is not kept; add --event-class {0}=purchase")]
    NoRating(String),
    #[error("--params cannot reuse the settings of a model that was imported without --implicit-prefs and --reg")]
    NoObjective,
    #[error("nothing can be evaluated: {reason}")]
    NothingHeldOut { reason: &'static str },
}
