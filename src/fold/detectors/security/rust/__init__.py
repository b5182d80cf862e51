"""Rules that only the Rust lane runs."""
