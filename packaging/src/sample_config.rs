//! The package's configuration file: every setting, commented out at its default.

use holdfast::{Change, SETTINGS};

const INTRODUCTION: &str = "\
## Holdfast's settings, in the syntax of redis.conf. Each is shown at its default: remove the # to change it.
## A size may end in k, kb, m, mb, g or gb.
##
## To check a change and apply it:
##     sudo -u holdfast holdfast --check-config /etc/holdfast/holdfast.conf
##     sudo systemctl restart holdfast
##
## The service logs to the journal. It can write only in /var/lib/holdfast, /run/holdfast and /etc/holdfast;
## /usr/share/doc/holdfast/docs/install.md shows how to allow another folder.
";

const DATA_FOLDER: &str = "/var/lib/holdfast";

pub fn text() -> String {
    let mut text = String::from(INTRODUCTION);
    for setting in SETTINGS.iter().filter(|s| s.change != Change::CommandLine) {
        let line = match (setting.names[0], setting.default) {
            ("dir", _) => format!("dir {DATA_FOLDER}"),
            (name, "") => format!("# {name} \"\""),
            (name, default) => format!("# {name} {default}"),
        };
        let (help, syntax) = (setting.help, (setting.syntax)());
        text += &format!("\n## {help}\n## Takes: {syntax}\n{line}\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use holdfast::{Config, Loaded};

    use super::*;

    #[test]
    fn only_the_folder_differs_from_the_defaults_with_or_without_the_comment_marks() {
        for sample in [text(), text().replace("\n# ", "\n")] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, sample).unwrap();
            let config = match Loaded::from_arguments(vec![file.path().into()]) {
                Ok(loaded) => loaded.config,
                Err(error) => panic!("{error}"),
            };
            let differing = (SETTINGS.iter())
                .filter(|setting| (setting.get)(&config) != (setting.get)(&Config::default()))
                .map(|setting| setting.names[0]);
            assert_eq!(Vec::from_iter(differing), ["dir"]);
            assert_eq!(config.dir(), DATA_FOLDER);
        }
    }
}
