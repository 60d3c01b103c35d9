//! A graph of steps, and its status.
