//! Steers the kernel's choice of what to kill when memory runs out: a snapshot's child before a
//! replica, and a replica before a primary.

use std::fs;

use tracing::warn;

use crate::config::{Config, Kind, Shape};

const LIMIT: i32 = 1000;

/// What `oom-score-adj` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjustment {
    None,
    /// To the score that the process was started with.
    Relative,
    Absolute,
}

pub struct OomScore {
    inherited: i32,
    applied: i32,
    forks_seen: u64,
}

impl OomScore {
    pub fn inherited() -> Self {
        let text = fs::read_to_string("/proc/self/oom_score_adj").unwrap_or_default();
        let inherited = text.trim().parse().unwrap_or(0);
        Self {
            inherited,
            applied: inherited,
            forks_seen: 0,
        }
    }

    /// Gives this process the score for its role, and any new child its own. Call it on the
    /// thread that forks and reaps, so that no id can pass to another process meanwhile.
    pub fn follow(&mut self, config: &Config, forks: u64) {
        let base = match config.oom_adjustment {
            Adjustment::None => return,
            Adjustment::Relative => self.inherited,
            Adjustment::Absolute => 0,
        };
        let [primary, replica, child] =
            (config.oom_scores).map(|score| (base + score).clamp(-LIMIT, LIMIT));
        let own = config.primary.as_ref().map_or(primary, |_| replica);
        if std::mem::replace(&mut self.applied, own) != own
            && let Err(error) = fs::write("/proc/self/oom_score_adj", own.to_string())
        {
            warn!("Cannot set oom_score_adj to {own}: {error}");
        }
        if std::mem::replace(&mut self.forks_seen, forks) != forks {
            let children = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
            for pid in children.split_whitespace() {
                // It may have ended already.
                let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), child.to_string());
            }
        }
    }
}

/// The scores of a primary, a replica and a child.
pub struct Scores;

impl Kind for Scores {
    type Value = [i32; 3];
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], _: Option<&[i32; 3]>) -> Result<[i32; 3], String> {
        let score = |word: &str| {
            let allowed = -2 * LIMIT..=2 * LIMIT;
            word.parse().ok().filter(|score| allowed.contains(score))
        };
        let text = String::from_utf8_lossy(text);
        let scores: Option<Vec<_>> = text.split_whitespace().map(score).collect();
        (scores.and_then(|scores| scores.try_into().ok()))
            .ok_or_else(|| "argument must be three numbers between -2000 and 2000".into())
    }

    fn show(&self, value: &[i32; 3]) -> Vec<u8> {
        value.map(|score| score.to_string()).join(" ").into()
    }

    fn syntax(&self) -> String {
        "primary replica child".into()
    }
}
