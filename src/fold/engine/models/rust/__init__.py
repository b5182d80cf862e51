"""Models of Rust's `std`. The frontend names the model of each call that has no body."""
