//! Work that would block the executor: reaching another server, and loading its snapshot.
//!
//! One thread does it all, and lives as long as the server, since none may start or end beside a
//! fork.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use holdfast_durable::runtime::worker;
use mio::Waker;

type Work = Box<dyn FnOnce() + Send>;

pub struct Runner(Sender<Work>);

/// Dropping it tells the work to give up.
pub struct Errand<T> {
    outcome: Receiver<T>,
    _wanted: Arc<()>,
}

/// Lets work see that nobody wants its outcome any more.
#[derive(Clone)]
pub struct Interest(Weak<()>);

impl Interest {
    pub fn check(&self) -> io::Result<()> {
        let is_wanted = self.0.strong_count() > 0;
        is_wanted.then_some(()).ok_or(io::Error::other("cancelled"))
    }
}

impl Runner {
    pub fn start(waker: Arc<Waker>) -> io::Result<Self> {
        let run = move |work: Work| {
            work();
            // If waking fails, the loop still notices at its next tick.
            let _ = waker.wake();
        };
        worker("replication", run).map(Self)
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Interest) -> T + Send + 'static,
    ) -> Errand<T> {
        let (wanted, (report, outcome)) = (Arc::new(()), mpsc::channel());
        let interest = Interest(Arc::downgrade(&wanted));
        let work = Box::new(move || drop(report.send(work(interest))));
        (self.0.send(work)).expect("the thread lives as long as its runner");
        Errand {
            outcome,
            _wanted: wanted,
        }
    }
}

impl<T> Errand<T> {
    pub fn take_outcome(&self) -> Option<T> {
        self.outcome.try_recv().ok()
    }
}
