"""Rust: MIR text for what the code does, and tree-sitter for how it is written."""
