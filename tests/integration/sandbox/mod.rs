//! The sandbox, as a library and as a command, and the helpers that other tests build on it.

mod chart;
mod command;
mod helpers;
mod library;
mod workloads;

/// Whether the port that a sandbox had still takes connections.
fn is_listening(address: &str) -> bool {
    std::net::TcpStream::connect(address).is_ok()
}
