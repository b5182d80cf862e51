"""Scans the last affected and the first fixed release of each advisory in a table.

    python benchmarks/rust_advisories.py benchmarks/rust_advisories.tsv [CRATE...]

Cargo fetches them, and runs their build scripts. Whether a finding is the advisory's fault is left
to the reader.
"""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fold

MANIFEST = """[package]
name = "user"
version = "0.1.0"
[lib]
path = "lib.rs"
[dependencies]
{} = "{}"
"""
UNWANTED = re.compile(r"\[.*dev-dependencies|\[\[(?:bench|test|example)\]\]")


def release(name, requirement, scratch):
    """A copy without the dependencies of its tests, or None if Cargo cannot have it."""
    (scratch / "Cargo.toml").write_text(MANIFEST.format(name, requirement))
    command = ["cargo", "metadata", "--format-version=1"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        return None
    package = next(it for it in json.loads(done.stdout)["packages"] if it["name"] == name)
    source = Path(package["manifest_path"]).parent
    crate = Path(shutil.copytree(source, scratch / source.name))
    tables = re.split(r"(?m)^(?=\[)", (crate / "Cargo.toml").read_text())
    (crate / "Cargo.toml").write_text("".join(it for it in tables if not UNWANTED.match(it)))
    (crate / "Cargo.lock").unlink(missing_ok=True)
    (scratch / "Cargo.toml").unlink()
    return crate


def main(table, *names):
    with open(table) as file:
        rows = [
            it for it in csv.DictReader(file, delimiter="\t") if it["crate"] in names or not names
        ]
    for row in rows:
        for sign in "<=":
            with tempfile.TemporaryDirectory() as scratch:
                crate = release(row["crate"], sign + row["fixed"], Path(scratch))
                print(row["advisory"], crate.name if crate else "is not available", flush=True)
                if crate is None:
                    break
                report = fold.scan(crate, mode="rust", processes=1)
                for gap in report.coverage.degraded + report.coverage.failed:
                    print("    gap:", gap.reason[:200])
                for it in report.findings:
                    print(f"    {it.location.function} {it.detector}: {it.message}")


if __name__ == "__main__":
    main(*sys.argv[1:])
