//! The `fidcheck` command.

use std::env::{args_os, current_exe};

fn main() -> std::process::ExitCode {
    let program = current_exe().unwrap_or_else(|_| "fidcheck".into());
    fidcheck::cli::main(args_os().skip(1).collect(), vec![program.into()]).into()
}
