"""Reviews real fixes in reverse, and prints the reasons that make each high.

    python benchmarks/reversed_fixes.py benchmarks/pairs/reversed.tsv CLONES

CLONES/OWNER+NAME/repo is each project's git directory. Both sides hold the project's headers and
the sources that the fix touches.
"""

import csv
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import fold
from fold.model.paths import is_header, is_source


def git(folder, *arguments, given=None):
    command = ["git", "-C", folder, "-c", "user.name=Fold", "-c", "user.email=fold@example.org"]
    done = subprocess.run([*command, *arguments], input=given, capture_output=True, check=True)
    return done.stdout.decode().strip()


def reviewed(row, clone):
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "init")
        Path(folder, ".git/objects/info/alternates").write_text(str(clone / "objects"))
        touched = git(folder, "diff", "--name-only", row["fix"], row["parent"]).splitlines()
        commits = []
        for revision in row["fix"], row["parent"]:
            entries = [
                entry
                for entry in git(folder, "ls-tree", "-r", revision).splitlines()
                for path in [entry.partition("\t")[2]]
                if is_header(path) or (is_source(path) and path in (*touched, row["file"]))
            ]
            git(folder, "read-tree", "--empty")
            git(folder, "update-index", "--index-info", given="\n".join(entries).encode())
            parents = ["-p", *commits] if commits else []
            tree = git(folder, "write-tree", "--missing-ok")
            commits.append(git(folder, "commit-tree", tree, *parents, "-m", revision))
        flags = [it.replace("-I", f"-I{folder}/", 1) for it in shlex.split(row["flags"])]
        base, head = commits
        return fold.review_change(folder, base=base, head=head, processes=1, compiler_flags=flags)


def main(table, clones):
    with open(table) as file:
        for row in csv.DictReader(file, delimiter="\t"):
            review = reviewed(row, Path(clones, row["repo"].replace("/", "+"), "repo").resolve())
            print(review.level, row["repo"], row["fix"][:8], row["kind"], flush=True)
            for reason in (it for it in review.reasons if it.level == "high"):
                print(f"    {reason.kind}: {reason.evidence[0].message}")


if __name__ == "__main__":
    main(*sys.argv[1:])
