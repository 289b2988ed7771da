//! Runs a program to its end.

use std::process::Command;

/// The exit status, standard output and standard error. Both outputs must be UTF-8.
#[track_caller]
pub fn run(command: &mut Command) -> (i32, String, String) {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}"),
    };
    let Some(status) = output.status.code() else {
        panic!("a signal ended {command:?}: {output:?}");
    };
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
    (status, text(output.stdout), text(output.stderr))
}

/// The exit status, and standard output followed by standard error.
#[track_caller]
pub fn run_merged(command: &mut Command) -> (i32, String) {
    let (status, stdout, stderr) = run(command);
    (status, stdout + &stderr)
}
