//! Runs the binary in a folder of its own, and talks to its server.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

pub const BINARY: &str = env!("CARGO_BIN_EXE_alsike");
const PATIENCE: Duration = Duration::from_secs(120);

/// The working directory of every command, so the model directory is its `models`.
pub struct Workspace(Arc<TempDir>);

impl Workspace {
    pub fn new() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    /// With `events` in `events.csv`, and a model trained on them.
    #[track_caller]
    pub fn trained(events: &str, flags: &[&str]) -> Self {
        let workspace = Self::new();
        workspace.train(events, flags).succeeds();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Without the developer's own `ALSIKE_` variables, which would act as flags.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.0.path()).env("TMPDIR", self.0.path()).stdin(Stdio::null());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ALSIKE_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.run_with(args, &[], b"")
    }

    pub fn run_with(&self, args: &[&str], env: &[(&str, &str)], stdin: &[u8]) -> Outcome {
        let mut command = self.program(BINARY, args);
        command.envs(env.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command that fails early closes the pipe, and its outcome says why.
            scope.spawn(move || pipe.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Writes `events.csv` and trains on it.
    pub fn train(&self, events: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
        self.write("events.csv", events);
        self.run(&[&["train", "events.csv"], flags].concat())
    }

    /// One object for each row of `alsike recommend`.
    #[track_caller]
    pub fn recommend(&self, flags: &[&str]) -> Vec<Value> {
        let outcome = self.run(&[&["recommend", "--format", "jsonl"], flags].concat()).succeeds();
        outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The version in service.
    pub fn current(&self) -> String {
        String::from_utf8(self.read("models/CURRENT")).unwrap().trim().into()
    }

    /// Runs `alsike models` with `args`.
    pub fn models(&self, args: &[&str]) -> Outcome {
        self.run(&[&["models"], args].concat())
    }

    /// The stored live events.
    #[track_caller]
    pub fn live_events(&self) -> Vec<Value> {
        let outcome = self.run(&["state", "export"]).succeeds();
        outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The name in the workspace of a file of the version in service.
    pub fn version_file(&self, name: &str) -> String {
        format!("models/{}/{name}", self.current())
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_slice(&self.read(&self.version_file("manifest.json"))).unwrap()
    }

    pub fn factor_files(&self) -> [Vec<u8>; 2] {
        ["user_factors.parquet", "item_factors.parquet"].map(|name| self.read(&self.version_file(name)))
    }

    #[track_caller]
    pub fn serve(&self) -> Server {
        self.start(&["serve"], &[])
    }

    /// Starts a command that listens, on a free port.
    #[track_caller]
    pub fn start(&self, args: &[&str], env: &[(&str, &str)]) -> Server {
        // A pipe that nobody reads would fill up and stall the server.
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(log.path()).unwrap();
        let mut command = self.program(BINARY, args);
        let child = command.args(["--port", "0"]).envs(env.iter().copied()).stdout(sink()).stderr(sink()).spawn();
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let mut server = Server { child: child.unwrap(), log, agent, address: String::new(), _folder: self.0.clone() };
        server.address = eventually("the server listens", || {
            assert!(server.child.try_wait().unwrap().is_none(), "the server did not start:\n{}", server.log());
            let log = server.log();
            Some(log.split_once("listening on http://")?.1.split_once(['\n', ' ', '"'])?.0.into())
        });
        server
    }
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert!(self.status.success(), "{}:\n{}", self.status, self.stderr);
        self
    }

    /// With a plain error that has all of `words`, and not by a panic or a signal.
    #[track_caller]
    pub fn fails(self, words: &[&str]) {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{}:\n{}", self.status, self.stderr);
        assert_mentions(self.stderr.split_once("error:").expect("an error message").1, words);
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.succeeds().stdout).unwrap()
    }
}

/// Killed when dropped.
pub struct Server {
    /// Host and port.
    pub address: String,
    child: Child,
    log: NamedTempFile,
    agent: ureq::Agent,
    /// The workspace lasts as long as its server.
    _folder: Arc<TempDir>,
}

impl Server {
    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let request = ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = match body {
            [] => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap_or_else(|error| panic!("{method} {path}: {error}")).into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec().unwrap() }
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.request(method, path, &[("Content-Type", "application/json")], body.to_string().as_bytes())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, body)
    }

    #[track_caller]
    pub fn predict(&self, body: Value) -> Value {
        self.post("/predict", &body).ok()
    }

    /// All that a user can be recommended, up to 1,000 items.
    #[track_caller]
    pub fn list_for(&self, user: &str) -> Value {
        self.predict(json!({"user_id": user, "num_recommendations": 1000}))
    }

    /// Posts events, which must be taken.
    #[track_caller]
    pub fn record(&self, events: Value) -> Value {
        self.post("/events", &json!({"events": events})).ok()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.request("DELETE", path, &[], b"")
    }

    /// A user's history as `item=total`, in the order of items.
    #[track_caller]
    pub fn totals(&self, user: &str) -> String {
        let reply = self.get(&format!("/users/{user}")).ok();
        let total = |pair: &Value| format!("{}={}", id(&pair["item_id"]), number(&pair["value"]));
        sorted(array(&reply["history"]).iter().map(total).collect()).join(" ")
    }

    #[track_caller]
    pub fn version(&self) -> String {
        id(&self.get("/ready").ok()["model_version"])
    }

    /// Waits until the workspace's version in service is the one that is served.
    #[track_caller]
    pub fn follow(&self, workspace: &Workspace) {
        let version = workspace.current();
        eventually("the version is served", || (self.version() == version).then_some(()));
    }

    /// Each series by its name and labels, as they are printed.
    #[track_caller]
    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let reply = self.get("/metrics");
        assert_eq!(reply.status, 200);
        let text = String::from_utf8(reply.body).unwrap();
        let samples = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
    }

    /// `name` is as `kill -s` takes it.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    #[cfg(unix)]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// The JSON of a reply that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.json(200)
    }

    /// With a `detail` that has all of `words`.
    #[track_caller]
    pub fn fails(&self, status: u16, words: &[&str]) {
        assert_mentions(self.json(status)["detail"].as_str().expect("a detail"), words);
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn array(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

/// An id as text, whichever way JSON shows it.
pub fn id(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The items of a list reply, in order.
#[track_caller]
pub fn items(reply: &Value) -> Vec<String> {
    scored(array(&reply["recommendations"])).into_iter().map(|(item, _)| item).collect()
}

/// Items and scores, from the entries of a reply or the rows of `recommend`.
#[track_caller]
pub fn scored(entries: &[Value]) -> Vec<(String, f64)> {
    entries.iter().map(|entry| (id(&entry["item_id"]), number(&entry["score"]))).collect()
}

pub fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}
