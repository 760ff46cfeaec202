//! Formats that are not read, and the command that turns each into one that is.

use crate::shell::quoted;

const PYTHON_LITERALS: &str =
    "python3 -c 'import ast, json, sys; [print(json.dumps(ast.literal_eval(line))) for line in sys.stdin]' <";
const ARROW: &str = "python3 -c 'import sys, pyarrow.feather as f, pyarrow.parquet as p; \
                     p.write_table(f.read_table(sys.argv[1]), sys.stdout.buffer)'";
const ORC: &str = "python3 -c 'import sys, pyarrow.orc as o, pyarrow.parquet as p; \
                   p.write_table(o.read_table(sys.argv[1]), sys.stdout.buffer)'";
const PARQUET: &str =
    "python3 -c 'import sys, pyarrow.parquet as p; p.write_table(p.read_table(sys.argv[1]), sys.stdout.buffer)'";

pub(super) const UNKNOWN: &str = "is not text, Parquet, a workbook, gzip, Zstandard or zip; for UTF-16 with no byte-order mark, pass --encoding utf-16le";

/// A file that cannot be read as it is.
#[derive(Clone, Copy)]
pub(super) struct Unreadable<'a> {
    pub file: &'a str,
    /// Whether it is wanted for events, which can come on standard input.
    pub has_events: bool,
    /// Whether what is judged lay inside gzip or the like.
    pub was_packed: bool,
}

impl Unreadable<'_> {
    /// `command` takes the file's name and then `arguments`, and prints something that can be read.
    pub fn pipe(self, command: &str, arguments: &str) -> String {
        let path = if self.file.starts_with('-') { format!("./{}", self.file) } else { self.file.into() };
        let command = format!("{command} {}{arguments}", quoted(&path));
        match self.has_events {
            true => format!("`{command} | alsike train -`"),
            false => format!("`<({command})` in place of its name"),
        }
    }

    fn converted(self, format: &str, command: &str, arguments: &str) -> String {
        let first = if self.was_packed && !command.starts_with("tar") { "unpack it, and then " } else { "" };
        format!("is {format}, which is not read; {first}use {}", self.pipe(command, arguments))
    }

    pub fn brotli(self) -> String {
        self.converted("Parquet with Brotli compression", PARQUET, "")
    }

    /// What to say of a file with this start, if it is of a known binary format.
    pub fn binary(self, start: &[u8]) -> Option<String> {
        let (format, command, arguments) = match start {
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => ("compressed with bzip2", "bzip2 -dc", ""),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", "xz -dc", ""),
            [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", "lz4 -dc", ""),
            [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7-Zip archive", "7z x -so", ""),
            [b'R', b'a', b'r', b'!', 0x1a, ..] => ("a RAR archive", "unrar p -inul", ""),
            _ if start.get(257..262) == Some(b"ustar") && start[..257].contains(&0) => {
                ("a tar archive", "tar -xOf", "")
            }
            [b'O', b'b', b'j', 1, ..] => ("Avro", "fastavro", ""),
            [b'O', b'R', b'C', ..] if start.contains(&0) => ("ORC", ORC, ""),
            _ if start.starts_with(b"ARROW1\0") => ("an Arrow or Feather file", ARROW, ""),
            _ if start.starts_with(b"SQLite format 3\0") => {
                ("a SQLite database", "sqlite3 -csv -header", " 'SELECT * FROM your_table'")
            }
            [0x80, 2..=5, ..] => return Some("is a Python pickle, which is not read; write it with to_parquet".into()),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Some("is an .xls workbook, or has a password; save it as .xlsx with none, or as CSV".into());
            }
            _ => return None,
        };
        Some(self.converted(format, command, arguments))
    }

    /// The same for text that would otherwise be cut at its commas.
    pub fn text(self, start: &[u8]) -> Option<String> {
        let starts = |starts: &[&str]| {
            starts.iter().any(|it| start.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it.as_bytes())))
        };
        let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_array_of_arrays = start.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"["));
        match () {
            _ if is_array_of_arrays => Some(self.converted("a JSON array of arrays", "jq -r '.[] | @csv'", "")),
            _ if serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(first_line).is_ok() => {
                Some(self.converted("JSON with an array on each line", "jq -r @csv", ""))
            }
            _ if start
                .split(|&byte| byte == b'\n')
                .take(5)
                .any(|line| line.trim_ascii() == b"[" || line.starts_with(b"[{\"")) =>
            {
                Some("has a comment or other text where its JSON array of objects should start; remove that".into())
            }
            _ if starts(&["{'", "{u'"]) => {
                Some(self.converted("lines of Python literals, not JSON", PYTHON_LITERALS, ""))
            }
            _ if starts(&["<?xml", "<!doctype html", "<html", "<table"]) => {
                Some("is XML or HTML, which is not read; export the table as CSV".into())
            }
            _ if starts(&["version https://git-lfs"]) => Some("is a Git LFS pointer; run `git lfs pull`".into()),
            _ => None,
        }
    }
}
