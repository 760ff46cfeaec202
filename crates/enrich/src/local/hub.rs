//! Downloads from Hugging Face, kept where its own clients keep them.
//!
//! The `hf-hub` crate would bring a second TLS provider, and it fails on mirrors that name the commit only for `HEAD`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alsike_tables::durable::PendingFile;
use reqwest::blocking::{Client, Response};
use reqwest::{Method, StatusCode};

use crate::cache::{user_cache, variable};
use crate::error::with_causes;
use crate::http;
use crate::sync::Lazy;

const HUB: &str = "https://huggingface.co";
/// A download may take any time, but not fall silent for longer than this.
const SILENCE: Duration = Duration::from_secs(120);
/// The only 404 that says a file is absent for good. A note of absence holds this text, since an empty note may have
/// followed any 404.
const ENTRY_NOT_FOUND: &str = "EntryNotFound";

pub(super) struct Repository {
    name: String,
    pub commit: String,
    cache: PathBuf,
    client: Lazy<Client>,
}

fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false"))
}

pub(super) fn is_plain_name(part: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !part.is_empty() && !part.starts_with('.') && part.bytes().all(is_plain)
}

impl Repository {
    /// A branch is looked up once, and then stays at that commit, so that vectors do not drift between runs.
    pub fn open(name: &str, revision: &str) -> Result<Self, String> {
        if name.split('/').count() > 2 || !name.split('/').chain(revision.split('/')).all(is_plain_name) {
            return Err(format!("{name} is neither a folder nor the name of a model on Hugging Face"));
        }
        let home = variable("HF_HOME").map_or_else(|| user_cache().join("huggingface"), PathBuf::from);
        let caches = variable("HF_HUB_CACHE").map_or(home.join("hub"), PathBuf::from);
        let cache = caches.join(format!("models--{}", name.replace('/', "--")));
        let reference = cache.join("refs").join(revision);
        let mut repository = Self { name: name.into(), commit: revision.into(), cache, client: Lazy::default() };
        if let Ok(commit) = std::fs::read_to_string(&reference) {
            repository.commit = commit.trim().into();
        } else if revision.len() != 40 {
            let reply = repository.request(Method::HEAD, "config.json")?;
            if let Some(commit) = http::header(reply.headers(), "x-repo-commit").filter(|it| is_plain_name(it)) {
                save(&reference, commit.as_bytes())?;
                repository.commit = commit.into();
            } else if !reply.status().is_success() {
                return Err(format!("{name} is not a folder, and Hugging Face has no such model"));
            }
        }
        Ok(repository)
    }

    pub fn file(&self, name: &str) -> Result<Option<PathBuf>, String> {
        let path = self.snapshot().join(name);
        let absence = self.cache.join(".no_exist").join(&self.commit).join(name);
        if path.is_file() || is_offline() || std::fs::read_to_string(&absence).is_ok_and(|it| it == ENTRY_NOT_FOUND) {
            return Ok(path.is_file().then_some(path));
        }
        let reply = match self.request(Method::GET, name) {
            // A model that was downloaded goes on working while the hub is away.
            Err(_) if self.works_without(name) => return Ok(None),
            reply => reply?,
        };
        match http::header(reply.headers(), "x-error-code") {
            _ if reply.status().is_success() => return save(&path, reply).map(|()| Some(path)),
            // A cache that cannot be written only costs this request again.
            Some(ENTRY_NOT_FOUND) => _ = save(&absence, ENTRY_NOT_FOUND.as_bytes()),
            Some(code) => return Err(format!("cannot download {name} of {}: {code}", self.name)),
            // A mirror's 404 has no code, and stands for this run alone.
            None => {}
        }
        Ok(None)
    }

    fn snapshot(&self) -> PathBuf {
        self.cache.join("snapshots").join(&self.commit)
    }

    /// Whether a cached graph makes the file needless. Small files are asked for before any graph is.
    fn works_without(&self, name: &str) -> bool {
        let has = |graph: &str| ["", "onnx"].iter().any(|folder| self.snapshot().join(folder).join(graph).is_file());
        match name.trim_start_matches("onnx/") {
            graph if graph.ends_with(".onnx") => has("model.onnx") || has(graph),
            _ => has("model.onnx") || has("text_model.onnx") || has("vision_model.onnx"),
        }
    }

    /// The reply is a success or a 404.
    fn request(&self, method: Method, file: &str) -> Result<Response, String> {
        let name = &self.name;
        let failed =
            |why: String| format!("cannot download {file} of {name}: {why}; a local folder works as model too");
        if is_offline() {
            return Err(failed("HF_HUB_OFFLINE is set".into()));
        }
        let client = self.client.get(|| http::client(|it| it.timeout(SILENCE))).map_err(|it| it.to_string())?;
        let hub = variable("HF_ENDPOINT").unwrap_or(HUB.into());
        let url = format!("{}/{name}/resolve/{}/{file}", hub.trim_end_matches('/'), self.commit.replace('/', "%2F"));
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

fn save(path: &Path, mut contents: impl Read) -> Result<(), String> {
    let mut write = || -> Result<(), Box<dyn std::error::Error>> {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = PendingFile::create(path)?;
        std::io::copy(&mut contents, &mut file.handle()?)?;
        Ok(file.commit()?)
    };
    write().map_err(|cause| format!("cannot save {}: {}", path.display(), with_causes(&*cause)))
}
