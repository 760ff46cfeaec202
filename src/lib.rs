//! The command line. It is a library only so that the Python package can share its flags and wording, and hold the
//! command itself. Programs should depend on `alsike-api`.

pub mod commands;
mod demo_shop;
mod encoders;
pub mod flags;
pub mod html_report;
mod labels;
pub mod narrator;
pub mod progress;
pub mod summary;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

#[derive(Parser)]
#[command(
    version,
    about,
    max_term_width = 120,
    after_help = "\
To get going:
  alsike demo                 try it on a generated shop
  alsike train events.csv     learn from rows of user_id, item_id, and any rating and timestamp
  alsike serve                answer on http://127.0.0.1:8000, with the API described at /docs
  curl localhost:8000/predict -H 'Content-Type: application/json' -d '{\"user_id\": 1001}'

Every flag can also be set by a variable: --models by ALSIKE_MODELS, and so on."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate a small shop in a temporary folder, train on it and serve it
    Demo(commands::demo::Args),
    /// Train a new version of the model and put it in service
    Train(commands::train::Args),
    /// Measure the quality of lists on held-out events, beside baselines
    Evaluate(commands::evaluate::Args),
    /// Serve lists over HTTP, with a web page at / and Swagger UI at /docs
    Serve(commands::serve::Args),
    /// Write lists for one user, many or all
    Recommend(commands::recommend::Args),
    /// List the users most likely to take an item next
    Audience(commands::audience::Args),
    /// Save requests as scenarios, and read what they have earned
    Scenarios(commands::scenarios::Args),
    /// Print a page of scenarios, without recording it
    Page(commands::page::Args),
    /// Start experiments on scenarios, and read who wins
    Experiments(commands::experiments::Args),
    /// Change the stock and fields of many items
    Items(commands::items::Args),
    /// List, show, choose and delete versions of the model
    Models(commands::models::Args),
    /// Add columns from embedding models and LLMs to a table
    Enrich(commands::enrich::Args),
    /// Make a version of a model that Spark saved
    Import(commands::import::Args),
    /// Write factors or embeddings for Spark, a vector store or a file
    Export(commands::export::Args),
    /// The steps that the PySpark package runs on a cluster
    #[command(hide = true)]
    Worker(commands::worker::Args),
    /// Export, prune, back up, restore or accept the live state
    State(commands::state::Args),
    /// Print the OpenAPI document
    Openapi,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

fn dispatch(command: Command) -> anyhow::Result<()> {
    if matches!(command, Command::Train(_) | Command::Evaluate(_) | Command::Worker(_)) {
        keep_freed_memory();
    }
    // A server has handlers of its own, which let requests finish.
    if !matches!(command, Command::Serve(_) | Command::Demo(_)) {
        exit_on_signals();
    }
    match command {
        Command::Demo(args) => commands::demo::run(args),
        Command::Train(args) => commands::train::run(args),
        Command::Evaluate(args) => commands::evaluate::run(args),
        Command::Serve(args) => commands::serve::run(args),
        Command::Recommend(args) => commands::recommend::run(args),
        Command::Audience(args) => commands::audience::run(args),
        Command::Scenarios(args) => commands::scenarios::run(args),
        Command::Page(args) => commands::page::run(args),
        Command::Experiments(args) => commands::experiments::run(args),
        Command::Items(args) => commands::items::run(args),
        Command::Models(args) => commands::models::run(args),
        Command::Enrich(args) => commands::enrich::run(args),
        Command::Import(args) => commands::import::run(args),
        Command::Export(args) => commands::export::run(args),
        Command::Worker(args) => commands::worker::run(args),
        Command::State(args) => commands::state::run(args),
        Command::Openapi => commands::print(alsike_server::openapi_json()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "alsike", &mut script);
            commands::print(script)
        }
    }
}

/// A broken pipe to a database is a failure like any other.
fn is_closed_output(error: &anyhow::Error) -> bool {
    let of_library = match error.downcast_ref() {
        Some(alsike_api::Error::Output(error)) => Some(error),
        _ => None,
    };
    match error.downcast_ref::<std::io::Error>().or(of_library) {
        Some(error) => error.kind() == std::io::ErrorKind::BrokenPipe,
        None => error.to_string().starts_with("cannot write standard output: Broken pipe"),
    }
}

/// glibc would hand the buffers of each few blocks of input back to the system, and fault them in again for the next.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// The first process of a container has no default handlers, so it would ignore `docker stop` and Ctrl-C.
fn exit_on_signals() {
    #[cfg(target_os = "linux")]
    if std::process::id() == 1 {
        extern "C" fn exit(signal: libc::c_int) {
            // SAFETY: `_exit` may be called from a signal handler.
            unsafe { libc::_exit(128 + signal) }
        }
        for signal in [libc::SIGTERM, libc::SIGINT] {
            // SAFETY: the handler touches no memory.
            unsafe { libc::signal(signal, exit as *const () as libc::sighandler_t) };
        }
    }
}

/// Every command, with its flags.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs a command line, whose first word is the program's name, and gives its exit status.
pub fn run(words: Vec<OsString>) -> u8 {
    match dispatch(flags::parse_with_variables::<Cli>(words).command) {
        Ok(()) => 0,
        // The reader has all that it wants, as `head` does.
        Err(error) if is_closed_output(&error) => 0,
        Err(error) => {
            eprintln!("error: {error:#}");
            1
        }
    }
}
