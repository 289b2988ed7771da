//! The bytes of RESP, RDB and AOF. This crate knows no keyspace and no files.

pub mod aof;
pub mod glob;
pub mod intset;
pub mod listpack;
pub mod lzf;
pub mod manifest;
pub mod number;
pub mod rdb;
pub mod replication;
pub mod resp;
pub mod slack;
pub mod stream_id;
pub mod words;
