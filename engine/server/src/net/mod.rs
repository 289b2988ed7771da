//! Sockets. TCP, TLS and Unix connections are one type from here on.

mod connection;
mod listeners;
mod tls;

pub use connection::{Connection, Received};
pub use listeners::{Listeners, nowhere_to_listen};
