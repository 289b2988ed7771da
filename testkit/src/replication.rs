//! Setting up replicas, and waiting for them.

use crate::{ReplyExt, Server, wait_until};

impl Server {
    /// The argument of `replicaof` for a replica of this server.
    pub fn address(&self) -> String {
        format!("127.0.0.1 {}", self.port())
    }

    /// Sends `REPLICAOF`, and waits until both sides call the link up.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        (self.client()).run_ok(&format!("REPLICAOF {}", primary.address()));
        self.wait_for_link(primary);
    }

    #[track_caller]
    pub fn wait_for_link(&self, primary: &Server) {
        self.wait_for_link_as(self.port(), primary);
    }

    /// `port` is the one by which `primary` must list this replica.
    #[track_caller]
    pub(crate) fn wait_for_link_as(&self, port: u16, primary: &Server) {
        let listed = format!("port={port},state=online");
        wait_until("the primary to list the replica", || {
            let info = primary.client().run_ok("INFO replication");
            info.text().contains(&listed)
        });
        self.client().wait_for_info("master_link_status", "up");
    }

    /// Waits until this replica has applied all that `primary` has streamed so far.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Server) {
        self.wait_for_link(primary);
        self.reach_offset_of(primary);
    }

    #[track_caller]
    pub(crate) fn reach_offset_of(&self, primary: &Server) {
        let wanted = primary.client().info_int("master_repl_offset");
        let mut client = self.client();
        wait_until("the replica to catch up", || {
            client.info_int("slave_repl_offset") >= wanted
        });
    }

    /// Once it has caught up, this replica holds what `primary` does.
    #[track_caller]
    pub fn assert_mirrors(&self, primary: &Server, context: &str) {
        self.catch_up_with(primary);
        self.state().assert_same(&primary.state(), context);
    }

    /// How many full syncs this server has served, and how many partial ones.
    #[track_caller]
    pub fn syncs(&self) -> (i64, i64) {
        let mut client = self.client();
        (
            client.info_int("sync_full"),
            client.info_int("sync_partial_ok"),
        )
    }
}
