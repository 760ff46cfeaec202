//! A model's files: in a folder, or on Hugging Face and kept where its own clients keep them.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::error::with_causes;
use crate::http;
use crate::lazy::Lazy;

const HUB: &str = "https://huggingface.co";
/// A download may take any time, but not fall silent for longer than this.
const SILENCE: Duration = Duration::from_secs(120);
/// The only 404 that says a file is absent for good. It is also the text of our notes of absence, since other clients
/// leave an empty note, and some do so after any 404.
const ENTRY_NOT_FOUND: &str = "EntryNotFound";

pub(super) enum Files {
    Folder(PathBuf),
    Hub(Repository),
}

pub(super) struct Repository {
    name: String,
    pub commit: String,
    cache: PathBuf,
    client: Lazy<Client>,
}

impl Files {
    pub fn open(model: &str, revision: Option<&str>) -> Result<Self, String> {
        match Path::new(model) {
            path if !path.is_absolute() => Repository::open(model, revision.unwrap_or("main")).map(Self::Hub),
            path if path.is_dir() => Ok(Self::Folder(path.into())),
            path if path.is_file() => Ok(Self::Folder(path.parent().unwrap_or(path).into())),
            _ => Err(format!("there is no model at {model}")),
        }
    }

    /// The first of `names` that the model has.
    pub fn find(&self, names: &[&str]) -> Result<Option<PathBuf>, String> {
        let find = |name: &&str| match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(repository) => repository.file(name),
        };
        names.iter().find_map(|name| find(name).transpose()).transpose()
    }

    /// Null if there is no such file.
    pub fn json(&self, name: &str) -> Result<Value, String> {
        let Some(path) = self.find(&[name])? else { return Ok(Value::Null) };
        let text = std::fs::read(&path).map_err(|cause| unreadable(&path, cause))?;
        serde_json::from_slice(&text).map_err(|cause| unreadable(&path, cause))
    }
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot load {}: {cause}", path.display())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false"))
}

/// The folder for this user's caches.
pub(crate) fn user_cache() -> PathBuf {
    let home = || env::home_dir().unwrap_or_default().join(".cache");
    variable("XDG_CACHE_HOME").map_or_else(home, PathBuf::from)
}

pub(super) fn is_plain_name(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('.')
        && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
}

impl Repository {
    /// A branch is looked up once, and then stays at that commit, so that vectors do not drift between runs.
    fn open(name: &str, revision: &str) -> Result<Self, String> {
        if name.split('/').count() > 2 || !name.split('/').chain(revision.split('/')).all(is_plain_name) {
            return Err(format!("{name} is neither a folder nor the name of a model on Hugging Face"));
        }
        let home = || variable("HF_HOME").map_or_else(|| user_cache().join("huggingface"), PathBuf::from).join("hub");
        let cache = variable("HF_HUB_CACHE")
            .map_or_else(home, PathBuf::from)
            .join(format!("models--{}", name.replace('/', "--")));
        let reference = cache.join("refs").join(revision);
        let mut repository = Self { name: name.into(), commit: revision.into(), cache, client: Lazy::default() };
        if let Ok(commit) = std::fs::read_to_string(&reference) {
            repository.commit = commit.trim().into();
        } else if revision.len() != 40 {
            let reply = repository.request(Method::HEAD, "config.json")?;
            let commit =
                reply.headers().get("x-repo-commit").and_then(|it| it.to_str().ok()).filter(|it| is_plain_name(it));
            if let Some(commit) = commit {
                save(&reference, |file| file.write_all(commit.as_bytes()))?;
                repository.commit = commit.into();
            } else if !reply.status().is_success() {
                return Err(format!("{name} is not a folder, and Hugging Face has no such model"));
            }
        }
        Ok(repository)
    }

    fn file(&self, name: &str) -> Result<Option<PathBuf>, String> {
        let [path, absence] =
            ["snapshots", ".no_exist"].map(|part| self.cache.join(part).join(&self.commit).join(name));
        if path.is_file() {
            return Ok(Some(path));
        }
        if is_offline() || std::fs::read_to_string(&absence).is_ok_and(|note| note == ENTRY_NOT_FOUND) {
            return Ok(None);
        }
        let mut reply = match self.request(Method::GET, name) {
            Ok(reply) => reply,
            // A model that was downloaded goes on working while the hub is away.
            Err(_) if self.has_all_but(name) => return Ok(None),
            Err(problem) => return Err(problem),
        };
        if reply.status().is_success() {
            return save(&path, |file| std::io::copy(&mut reply, file).map(drop)).map(|()| Some(path));
        }
        match reply.headers().get("x-error-code").and_then(|code| code.to_str().ok()) {
            // A cache that cannot be written only costs this request again.
            Some(ENTRY_NOT_FOUND) => _ = save(&absence, |file| file.write_all(ENTRY_NOT_FOUND.as_bytes())),
            Some(code) => return Err(format!("cannot download {name} of {}: {code}", self.name)),
            // Mirrors give no code.
            None => {}
        }
        Ok(None)
    }

    /// Whether a graph that could do without the file is cached. A graph is asked for after the files that go with it.
    fn has_all_but(&self, name: &str) -> bool {
        let snapshot = self.cache.join("snapshots").join(&self.commit);
        let own_graph = name.rsplit('/').next().filter(|file| file.ends_with(".onnx"));
        let graphs =
            own_graph.map_or(vec!["model.onnx", "text_model.onnx", "vision_model.onnx"], |it| vec!["model.onnx", it]);
        graphs.iter().any(|graph| snapshot.join(graph).is_file() || snapshot.join("onnx").join(graph).is_file())
    }

    /// The reply is a success or a 404.
    fn request(&self, method: Method, file: &str) -> Result<Response, String> {
        let failed = |cause: String| {
            format!("cannot download {file} of {}: {cause}; a local folder works as model too", self.name)
        };
        if is_offline() {
            return Err(failed("HF_HUB_OFFLINE is set".into()));
        }
        let client = self.client.get(|| http::build(http::builder().timeout(SILENCE))).map_err(|it| it.to_string())?;
        let hub = variable("HF_ENDPOINT").unwrap_or(HUB.into());
        let url =
            format!("{}/{}/resolve/{}/{file}", hub.trim_end_matches('/'), self.name, self.commit.replace('/', "%2F"));
        let mut request = client.request(method, url);
        if let Some(token) = variable("HF_TOKEN") {
            request = request.bearer_auth(token.trim());
        }
        let reply = request.send().map_err(|cause| failed(with_causes(&cause.without_url())))?;
        match reply.status() {
            status if status.is_success() || status == StatusCode::NOT_FOUND => Ok(reply),
            status => Err(failed(format!("HTTP {status} (check the name; a private model needs HF_TOKEN)"))),
        }
    }
}

fn save(path: &Path, write: impl FnOnce(&mut std::fs::File) -> std::io::Result<()>) -> Result<(), String> {
    crate::whole_file::save(path, write)
        .map_err(|cause| format!("cannot save {}: {}", path.display(), with_causes(&cause)))
}
