mod busy;
mod functions;
mod libraries;
mod patterns;
mod sandbox;
mod scripts;

use crate::harness::Harness;

impl Harness {
    /// Shows the reply to a script. An error's closing note of script and line is left out.
    fn eval(&mut self, source: &str) -> String {
        let reply = self.run(&format!("EVAL {} 0", quoted(source)));
        reply.split(" script: ").next().unwrap().into()
    }

    /// Each line is `script => reply`.
    #[track_caller]
    fn check_scripts(&mut self, lines: &str) {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (source, expected) = line.split_once(" => ").unwrap();
            assert_eq!(self.eval(source), expected, "{source}");
        }
    }
}

fn quoted(text: &str) -> String {
    holdfast_format::words::quote(text.as_bytes())
}
