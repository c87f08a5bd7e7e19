//! The stores past one machine: replicas, Cluster, Sentinel, TLS and users with few rights.

mod access;
mod cluster;
mod replicas;
mod rig;
mod sentinel;
mod urls;
