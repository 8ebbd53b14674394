//! The `fidcheck` command.

fn main() -> std::process::ExitCode {
    fidcheck::cli::main()
}
