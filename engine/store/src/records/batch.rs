//! Gathers elements for a command that takes many, so that no command grows with its collection.

use holdfast_format::resp::{write_array_header, write_bulk};

/// A command takes no further element once it has this many, or this many bytes of them.
const BATCH_ELEMENTS: usize = 256;
const BATCH_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Batch {
    body: Vec<u8>,
    elements: usize,
    arguments: usize,
}

impl Batch {
    /// Adds the arguments of one element.
    #[inline]
    pub fn push<const N: usize>(&mut self, arguments: [&[u8]; N]) {
        for argument in arguments {
            write_bulk(&mut self.body, argument);
        }
        self.elements += 1;
        self.arguments += N;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.elements == 0
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.elements >= BATCH_ELEMENTS || self.body.len() >= BATCH_BYTES
    }

    /// Appends the command that is `head` and then the elements, if there are any.
    pub fn drain_into(&mut self, out: &mut Vec<u8>, head: &[&[u8]]) {
        if !self.is_empty() {
            write_array_header(out, head.len() + self.arguments);
            head.iter().for_each(|word| write_bulk(out, word));
            out.append(&mut self.body);
            (self.elements, self.arguments) = (0, 0);
        }
    }
}
