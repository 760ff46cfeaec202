use std::process::ExitCode;

fn main() -> ExitCode {
    alsike::run(std::env::args_os().collect()).into()
}
