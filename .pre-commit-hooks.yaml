- id: fold
  name: fold
  description: Find real bugs in C, C++, Rust, Python, JavaScript and TypeScript.
  language: python
  entry: fold-analyzer scan --tracked-only --format gcc
  args: [--fail-on, error]
  types_or: [c, c++, rust, python, javascript, jsx, ts, tsx]
  # A change to one file can cause a fault in another, so the project is scanned as a whole.
  pass_filenames: false
  require_serial: true
