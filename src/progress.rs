//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use alsike_trainer::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const LOG_EVERY: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(100);

/// Is shown until it is dropped.
pub(crate) struct Meter {
    gauge: Arc<Gauge>,
    /// Its drop ends the thread that follows a counter.
    _following: Option<mpsc::Sender<()>>,
}

struct Gauge {
    bar: ProgressBar,
    last_logged: Mutex<Instant>,
}

impl Gauge {
    /// `total` is unknown for a pipe or a search.
    fn show(&self, message: String, done: u64, total: Option<u64>) {
        if std::io::stderr().is_terminal() {
            let template =
                if total.is_some() { "{msg} [{bar:30}] {percent}% {elapsed}" } else { "{spinner} {msg} {elapsed}" };
            self.bar.set_style(ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> "));
            self.bar.update(|state| state.set_len(total.unwrap_or(0)));
            self.bar.set_position(done);
            self.bar.set_message(message);
        } else if let Ok(mut last) = self.last_logged.lock()
            && last.elapsed() >= LOG_EVERY
        {
            *last = Instant::now();
            let share = total.map(|total| format!(" ({}%)", (100 * done / total.max(1)).min(100)));
            eprintln!("{message}{}", share.unwrap_or_default());
        }
    }
}

impl Meter {
    pub fn new() -> Self {
        let bar = ProgressBar::no_length();
        bar.enable_steady_tick(TICK);
        Self { gauge: Arc::new(Gauge { bar, last_logged: Mutex::new(Instant::now()) }), _following: None }
    }

    pub fn following(message: &'static str, counter: Arc<AtomicU64>, total: Option<u64>) -> Self {
        let (running, ended) = mpsc::channel::<()>();
        let mut meter = Self::new();
        meter._following = Some(running);
        let gauge = meter.gauge.clone();
        std::thread::spawn(move || {
            while ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                gauge.show(message.into(), counter.load(Ordering::Relaxed), total);
            }
        });
        meter
    }

    /// Shows a counter for as long as `work` runs.
    pub fn follow<T>(message: &'static str, total: Option<u64>, work: impl FnOnce(&Arc<AtomicU64>) -> T) -> T {
        let counter = Arc::<AtomicU64>::default();
        let _meter = Self::following(message, counter.clone(), total);
        work(&counter)
    }

    pub fn observe(&self, progress: Progress) {
        let (message, done, total) = caption(progress);
        self.gauge.show(message, done, total);
    }
}

/// What a step is called, how far it has come, and how far it has to go if that is known.
pub fn caption(progress: Progress) -> (String, u64, Option<u64>) {
    let message = match progress {
        Progress::Trial { number, setting, best } => {
            let best = best.map(|best| format!(", best so far {best:.4}")).unwrap_or_default();
            format!("Tuning: trial {number}, {setting}{best}")
        }
        Progress::Iteration { done, total } => {
            return (format!("Fitting: iteration {} of {total}", done + 1), done as u64, Some(total as u64));
        }
        Progress::Content => "Learning from embeddings".into(),
        Progress::Neighbours => "Finding neighbours".into(),
        Progress::Order => "Learning what comes next".into(),
    };
    (message, 0, None)
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.gauge.bar.finish_and_clear();
    }
}
