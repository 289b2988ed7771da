//! Man pages and shell completions, made from the definition of a command line.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::{Failure, Report, Task, Verdict, safe_path};

/// Write the man pages and shell completions into a folder such as /usr/local/share
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Manuals<Program: CommandFactory> {
    share: PathBuf,
    #[arg(skip)]
    program: PhantomData<Program>,
}

impl<Program: CommandFactory> Task for Manuals<Program> {
    fn run(&self, _as_json: bool) -> Result<Report, Failure> {
        write_manuals(Program::command(), &self.share).map_err(|error| {
            Failure::CouldNotRun(format!(
                "cannot write in {}: {error}",
                safe_path(&self.share)
            ))
        })?;
        Ok(Report::silent(Verdict::Done))
    }
}

/// Writes each file where Debian's `man` and shells look for it under `share`.
pub fn write_manuals(mut command: Command, share: &Path) -> io::Result<()> {
    let folder = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    clap_mangen::generate_to(command.clone(), folder("man/man1")?)?;

    let name = command.get_name().to_owned();
    for (shell, place, file) in [
        (Shell::Bash, "bash-completion/completions", name.clone()),
        (Shell::Zsh, "zsh/vendor-completions", format!("_{name}")),
        (
            Shell::Fish,
            "fish/vendor_completions.d",
            format!("{name}.fish"),
        ),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, &name, &mut script);
        fs::write(folder(place)?.join(file), script)?;
    }
    Ok(())
}
