//! Translates between epochs, which the log and the reply gate count, and offsets of the stream.

use std::collections::VecDeque;

use holdfast_store::Epoch;

/// Some seconds of frames. What is further behind counts as nowhere, which only makes things wait.
const KEPT: usize = 1 << 14;

/// Each says that the stream up to its offset holds exactly the changes up to its epoch. Both rise.
#[derive(Default)]
pub struct Milestones(VecDeque<(Epoch, u64)>);

impl Milestones {
    pub fn pass(&mut self, epoch: Epoch, offset: u64) {
        if self.0.back() != Some(&(epoch, offset)) {
            if self.0.len() == KEPT {
                self.0.pop_front();
            }
            self.0.push_back((epoch, offset));
        }
    }

    /// An offset up to which the stream holds no change later than `epoch`.
    pub fn offset_at(&self, epoch: Epoch) -> u64 {
        self.last_where(|&(each, _)| each <= epoch).1
    }

    /// An epoch all of whose changes lie before `offset`.
    pub fn epoch_at(&self, offset: u64) -> Epoch {
        self.last_where(|&(_, each)| each <= offset).0
    }

    fn last_where(&self, is_passed: impl Fn(&(Epoch, u64)) -> bool) -> (Epoch, u64) {
        let index = self.0.partition_point(is_passed).checked_sub(1);
        index.map_or_else(Default::default, |index| self.0[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_translation_claims_too_much() {
        let mut milestones = Milestones::default();
        for (epoch, offset) in [(2, 10), (2, 24), (3, 24), (5, 90)] {
            milestones.pass(Epoch(epoch), offset);
        }
        let offsets = [1, 2, 4, 5].map(|epoch| milestones.offset_at(Epoch(epoch)));
        assert_eq!(offsets, [0, 24, 24, 90]);
        let epochs = [9, 10, 24, 89, 90].map(|offset| milestones.epoch_at(offset).0);
        assert_eq!(epochs, [0, 2, 3, 3, 5]);
    }
}
