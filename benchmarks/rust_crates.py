"""Scans crates of Debian's `librust-*-dev` packages, and compares the cost with `cargo check`.

    python benchmarks/rust_crates.py [--lowering] [CRATE...]

It needs `librust-no-panic-dev` too, without which Cargo cannot resolve `ryu`.
Both start cold. With `--lowering`, every MIR body is lowered and analysed, and nothing is timed.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fold

REGISTRY = Path("/usr/share/cargo/registry")
CRATES = (
    *("anyhow", "arrayvec", "base64", "bumpalo", "byteorder", "bytes", "fixedbitset", "hashbrown"),
    *("http", "httparse", "indexmap", "memchr", "miniz_oxide", "once_cell", "ryu", "semver"),
    *("serde", "serde_json", "slab", "smallvec"),
)
# Some of these releases deny warnings that newer compilers give.
CHECK = ["cargo", "check", "--quiet", "--config", "build.rustflags=['--cap-lints=warn']"]
CONFIG = f"""[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "{REGISTRY}"
[net]
offline = true
"""


def prepare(name, scratch):
    """A copy without the dependencies of its tests, which Debian does not install."""
    source = max(REGISTRY.glob(f"{name}-[0-9]*"))
    crate = Path(shutil.copytree(source, scratch / source.name))
    tables = re.split(r"(?m)^(?=\[)", (crate / "Cargo.toml").read_text())
    unwanted = re.compile(r"\[.*dev-dependencies|\[\[(?:bench|test|example)\]\]")
    (crate / "Cargo.toml").write_text("".join(t for t in tables if not unwanted.match(t)))
    (crate / "Cargo.lock").unlink(missing_ok=True)
    (crate / ".cargo").mkdir(exist_ok=True)
    (crate / ".cargo" / "config.toml").write_text(CONFIG)
    return crate


def cpu_seconds(command, folder):
    before = sum(os.times()[2:4])
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{folder.name}: {command[0]} failed\n{result.stderr[-2000:]}")
    return sum(os.times()[2:4]) - before


def measure(crate, is_lowering):
    scan = [sys.executable, "-m", "fold", "scan", "--mode=rust", "--processes=1", "--no-cache"]
    scan += ["--format=json", "--output=report.json", "--profile=profile.json"]
    scanning = cpu_seconds(scan + ["--all-functions"] * is_lowering, crate)
    cargo = 0 if is_lowering else cpu_seconds(CHECK, crate)
    report = json.loads((crate / "report.json").read_text())
    counters = json.loads((crate / "profile.json").read_text())["counters"]
    coverage = report["coverage"]
    row = {
        "lines": counters["source_lines"],
        "bodies": counters.get("mir_bodies", 0),
        "lowered": counters.get("functions_encoded", 0),
        "crashes": sum("internal error" in gap["reason"] for gap in coverage["cut_short"]),
        "findings": len(report["findings"]),
        "fold": scanning,
        "cargo": cargo,
    }
    notes = [f"{gap['path']}: {gap['reason']}" for gap in coverage["failed"] + coverage["degraded"]]
    notes += [f"{gap['function']}: {gap['reason']}" for gap in coverage["cut_short"]]
    for finding in report["findings"]:
        place = finding["location"]
        notes.append(f"{place['path']}:{place['line']} {finding['detector']}: {finding['message']}")
    return row, notes


def show(name, row):
    ratio = f" ratio {row['fold'] / row['cargo']:.2f}" if row["cargo"] else ""
    print(f"{name:20}", *(f"{key} {round(value, 2):g}" for key, value in row.items()), ratio)


def main(arguments):
    names = [name for name in arguments if not name.startswith("--")] or CRATES
    total = {}
    compileall.compile_dir(Path(fold.__file__).parent, quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            crate = prepare(name, Path(scratch))
            row, notes = measure(crate, "--lowering" in arguments)
            show(crate.name, row)
            print("".join(f"    {note}\n" for note in notes), end="", flush=True)
            total = {key: total.get(key, 0) + value for key, value in row.items()}
    show("all", total)


if __name__ == "__main__":
    main(sys.argv[1:])
