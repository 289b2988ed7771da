//! Runs one logged command, for a start and for the offline tools alike.

use holdfast_commands::{CommandError, Engine, NoServer, Origin, Outcome, Session};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Expiry;

/// Stands in for the clients that once sent a log's commands, and discards the replies.
pub(crate) struct LogClient {
    pub session: Session,
    reply: ReplyBuffer,
}

impl LogClient {
    /// Turns off `engine`'s logging, and its expiry, since a later command may extend a key's life.
    pub fn attach(engine: &mut Engine) -> Self {
        engine.store.set_expiry(Expiry::Ignore);
        engine.effects.set_logged(false);
        Self {
            session: Session::new(0, Origin::Log),
            reply: ReplyBuffer::default(),
        }
    }

    #[inline]
    pub fn run(&mut self, engine: &mut Engine, argv: &[&[u8]]) -> Result<(), CommandError> {
        self.reply.clear();
        match engine.execute(&mut self.session, &mut NoServer, argv, &mut self.reply) {
            Outcome::Failed(error) => Err(error),
            _ => Ok(()),
        }
    }
}
