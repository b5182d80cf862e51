"""Writes the files and flags of the table of projects into their manifests for `fold eval`.

    python benchmarks/manifests.py

The table is the one place to change them. A manifest keeps its other settings.
"""

import csv
import json
import re
from importlib import resources
from pathlib import Path

TABLE = resources.files("fold.benchmark.corpora") / "projects.tsv"
FOLDER = Path(__file__).parent / "projects"


def regex_of(globs):
    return "(" + "|".join(re.escape(it).replace(r"\*", "[^/]+") for it in globs.split()) + ")$"


def manifest_of(name, row, old):
    analysis = {
        "path_regex": "^" + regex_of(row["files"]),
        "exclude_regex": row["leave_out"] and regex_of(row["leave_out"]),
        "extra_args": row["flags"] and ["--", *row["flags"].split()],
    }
    own = {key: it for key, it in old.get("analysis", {}).items() if key not in analysis}
    return old | {
        "schema_version": 1,
        "project": name,
        "lane": "source",
        "corpus": {"path": f"../../../corpora/{name}", "missing_corpus": "skip"},
        "analysis": {key: it for key, it in analysis.items() if it} | own,
    }


def manifests():
    """The path of each, with the text that it should have."""
    for row in csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t", restval=""):
        name = row["repo"].rpartition("/")[2]
        path = FOLDER / f"{name.lower()}.json"
        old = json.loads(path.read_text()) if path.exists() else {}
        yield path, json.dumps(manifest_of(name, row, old), indent=2) + "\n"


if __name__ == "__main__":
    for path, text in manifests():
        path.write_text(text)
