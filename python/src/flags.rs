//! Keyword arguments are the command line's flags, and go through the same parser and checks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use alsike_tables::table::MountedFrame;
use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, Args, Command};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyString};

use crate::encoders::with_known_encoders;
use crate::frame::Frame;

/// They choose what a command prints, and a function returns that instead.
const OF_PRINTING: [&str; 3] = ["dry-run", "help", "json"];

static COMMANDS: LazyLock<Command> = LazyLock::new(alsike::command);

/// `None` if no command has the flag.
pub fn takes_value(flag: &str) -> Option<bool> {
    let mut flags = COMMANDS.get_subcommands().flat_map(Command::get_arguments);
    Some(flags.find(|it| it.get_long() == Some(flag))?.get_action().takes_values())
}

fn keywords_of(flag: &Arg) -> impl Iterator<Item = String> {
    let names = flag.get_long_and_visible_aliases().into_iter().flatten();
    names.filter(|name| !flag.is_hide_set() && !OF_PRINTING.contains(name)).map(|name| name.replace('-', "_"))
}

/// The keyword arguments that stand for the flags of a command.
#[pyfunction]
pub fn keywords(command: &str) -> Vec<String> {
    COMMANDS.find_subcommand(command).into_iter().flat_map(Command::get_arguments).flat_map(keywords_of).collect()
}

pub fn unexpected(keyword: &str, known: impl Iterator<Item = String>) -> PyErr {
    if keyword == "dry_run" {
        return PyTypeError::new_err("in place of dry_run, call alsike.preview or alsike.estimate");
    }
    let nearest = known.map(|name| (strsim::jaro(keyword, &name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = nearest.filter(|(likeness, _)| *likeness > 0.8).map(|(_, name)| format!("; did you mean '{name}'?"));
    PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'{}", advice.unwrap_or_default()))
}

/// A path, or a frame that can be read by a path for as long as this lives.
pub struct Table {
    pub path: PathBuf,
    _frame: Option<MountedFrame>,
}

impl Table {
    /// `name` is the argument that `value` came in.
    pub fn new(name: &str, value: &Bound<PyAny>) -> PyResult<Self> {
        let Ok(frame) = value.cast::<Frame>() else { return Ok(Self { path: value.extract()?, _frame: None }) };
        let frame = with_known_encoders(&frame.get().0).mount(name);
        Ok(Self { path: frame.path().into(), _frame: Some(frame) })
    }
}

/// The flags of a call, with the frames among them, which can be read for as long as this lives.
pub struct Parsed<T> {
    pub args: T,
    pub frames: Vec<Table>,
}

#[derive(Default)]
struct Words {
    words: Vec<OsString>,
    frames: Vec<Table>,
}

impl Words {
    fn word(&mut self, keyword: &str, value: &Bound<PyAny>) -> PyResult<OsString> {
        let Ok(table) = Table::new(keyword, value) else { return value.str()?.extract() };
        let path = table.path.clone();
        self.frames.push(table);
        Ok(path.into())
    }

    fn push(&mut self, flag: &Arg, value: OsString) {
        let mut word = OsString::from(format!("--{}=", flag.get_long().unwrap_or_default()));
        word.push(value);
        self.words.push(word);
    }

    /// Says whether the value has members, each of which was given whole.
    fn add(&mut self, flag: &Arg, keyword: &str, value: &Bound<PyAny>) -> PyResult<bool> {
        let is_collection = !value.is_instance_of::<PyString>() && value.try_iter().is_ok();
        let takes_several = matches!(flag.get_action(), ArgAction::Append) || keyword == "rating_scale";
        if !flag.get_action().takes_values() {
            let is_on =
                value.extract().map_err(|_| PyTypeError::new_err(format!("{keyword} must be True or False")))?;
            self.words.extend(flag.get_long().filter(|_| is_on).map(|long| format!("--{long}").into()));
        } else if value.is_instance_of::<PyBool>() {
            return Err(PyTypeError::new_err(format!("{keyword} takes a value, not True or False")));
        } else if is_collection && !takes_several {
            return Err(PyTypeError::new_err(format!("{keyword} takes one value, not a {}", value.get_type().name()?)));
        } else if is_collection && keyword == "hide_after" && value.is_empty().unwrap_or(false) {
            // Leaving the flag out would mean the usual types, and not none.
            self.push(flag, OsString::new());
        } else if let Ok(entries) = value.cast::<PyDict>() {
            entries.iter().for_each(|(name, value)| self.push(flag, format!("{name}={value}").into()));
            return Ok(true);
        } else if is_collection && keyword == "rating_scale" {
            let ends = value.try_iter()?.map(|end| Ok(end?.to_string())).collect::<PyResult<Vec<_>>>()?;
            self.push(flag, ends.join("..").into());
        } else if is_collection {
            for member in value.try_iter()? {
                let word = self.word(keyword, &member?)?;
                self.push(flag, word);
            }
            return Ok(true);
        } else {
            let word = self.word(keyword, value)?;
            self.push(flag, word);
        }
        Ok(false)
    }
}

/// Clap's message without its usage, and without the names that it has for values.
fn complaint(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let mut parts = first.split(" <");
    let start = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once('>').map_or(part, |(_, after)| after.trim_start_matches('.')));
    Vec::from_iter(std::iter::once(start).chain(rest).collect::<String>().split_whitespace()).join(" ")
}

/// `tables` are the paths and frames of the argument `name`, which the command takes by position. `ALSIKE_` variables
/// are not read, so that a notebook never publishes to a folder that it did not name.
pub fn parse<T: Args>(
    (name, tables): (&str, &[Bound<PyAny>]),
    options: &Bound<PyDict>,
    switch: Option<&str>,
) -> Result<Parsed<T>> {
    let mut command = T::augment_args(Command::new("alsike").no_binary_name(true));
    let mut words = Words::default();
    for (keyword, value) in options {
        let keyword: String = keyword.extract()?;
        let flag = command.get_arguments().find(|flag| keywords_of(flag).any(|known| known == keyword));
        let flag = flag.ok_or_else(|| unexpected(&keyword, command.get_arguments().flat_map(keywords_of)))?.clone();
        if !value.is_none() && words.add(&flag, &keyword, &value)? {
            // A member may have a comma of its own.
            command = command.mut_arg(flag.get_id(), |flag| flag.value_delimiter(None));
        }
    }
    words.words.extend(switch.into_iter().chain(["--"]).map(OsString::from));
    for table in tables {
        let word = words.word(name, table)?;
        words.words.push(word);
    }
    let matches = command.try_get_matches_from(words.words);
    let args = matches.and_then(|it| T::from_arg_matches(&it)).map_err(|error| anyhow!(complaint(&error)))?;
    Ok(Parsed { args, frames: words.frames })
}
