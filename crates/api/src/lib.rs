//! alsike as a library. The command line, the server and the Spark driver are thin layers over it.
//!
//! All work starts from a [`Deployment`]: a directory of model versions, with the live state that goes with it. Options
//! are plain structs, progress comes through a callback, and nothing is printed.
//!
//! # Train and recommend
//!
//! ```
//! use alsike_api::Deployment;
//! use alsike_api::requests::PredictRequest;
//! use alsike_api::train::{Recipe, TrainOptions};
//!
//! let folder = tempfile::tempdir()?;
//! let events = folder.path().join("events.csv");
//! std::fs::write(&events, "user_id,item_id\n1,tea\n1,milk\n2,milk\n2,bread\n3,bread\n3,jam\n")?;
//!
//! let deployment = Deployment::open(folder.path().join("models"), None)?;
//! let options = TrainOptions { recipe: Recipe::for_events(events), ..TrainOptions::default() };
//! let manifest = deployment.train(&options, &|_progress| {})?;
//! assert_eq!(manifest.users, 3);
//!
//! let served = deployment.load()?;
//! let request = PredictRequest::for_user("1");
//! let answer = served.recommend(&request)?;
//! let mut items: Vec<&str> = answer.items().map(|(item, _score)| item).collect();
//! items.sort();
//! assert_eq!(items, ["bread", "jam"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Record an event
//!
//! ```
//! # use alsike_api::Deployment;
//! # use alsike_api::train::{Recipe, TrainOptions};
//! use alsike_api::requests::{EventsRequest, PredictRequest, ReportedEvent};
//! # let folder = tempfile::tempdir()?;
//! # let events = folder.path().join("events.csv");
//! # std::fs::write(&events, "user_id,item_id\n1,tea\n1,milk\n2,milk\n2,bread\n3,bread\n3,jam\n")?;
//! # let deployment = Deployment::open(folder.path().join("models"), None)?;
//! # deployment.train(&TrainOptions { recipe: Recipe::for_events(events), ..TrainOptions::default() }, &|_| {})?;
//!
//! let request = EventsRequest { events: vec![ReportedEvent::new("1", "jam")] };
//! let events = request.checked(&*deployment.load()?)?;
//! deployment.state()?.add_events(&[&events])?;
//!
//! // What a user has just bought leaves their list.
//! let served = deployment.load()?;
//! let request = PredictRequest::for_user("1");
//! assert_eq!(Vec::from_iter(served.recommend(&request)?.items().map(|(item, _)| item)), ["bread"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Module | Holds |
//! |---|---|
//! | [`train`] | The one training pipeline, with its gate |
//! | [`evaluate`] | Quality on held-out events |
//! | [`requests`] | Requests and replies, as the HTTP routes spell them |
//! | [`live`] | A version with the live state laid over it |
//! | [`storefront`] | Scenarios, pages, experiments and tokens |
//! | [`results`] | What pages have shown, and what came of it |
//! | [`versions`] | Rolling back and pruning |
//! | [`absorb`] | How live events join the files' rows |

pub mod absorb;
mod availability;
mod deployment;
mod error;
pub mod evaluate;
pub mod live;
pub mod requests;
pub mod results;
pub mod storefront;
pub mod train;
mod upkeep;
pub mod versions;

pub use deployment::Deployment;
pub use error::{Error, Result};
