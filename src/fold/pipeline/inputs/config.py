"""Reads `fold.toml`."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Final, Literal, final

import msgspec

from fold.model.errors import FoldError
from fold.model.finding import Severity
from fold.model.options import Count, ScanOptions, Score, UserModel
from fold.model.text import suggestion
from fold.pipeline.inputs.flags import meaningful, with_paths
from fold.pipeline.inputs.relocation import joined
from fold.system.documents import explain_invalid, open_document
from fold.system.sources import shown_path

CONFIG_NAME: Final = "fold.toml"
CONFIG_VERSION: Final = 1
# A file starts no program, writes nowhere and talks to no one.
_ONLY_FLAGS: Final = ("allow_build", "cache_dir", "cache_mib", "scheduler", "query_driver")
_SECTIONS: Final = ("version", "scan", "detectors", "models", "quality")
_PATH_LISTS: Final = ("paths", "binary", "exclude", "vendored")
_THRESHOLDS: Final = {  # per detector, the flag that each of its keys stands for
    "complexity": {"threshold": "complexity_threshold"},
    "clone": {
        "min_body_stmts": "min_body_stmts",
        "type": "clone_type",
        "min_score": "clone_min_score",
    },
}


class _Tuning(msgspec.Struct):
    severity: Severity | None = None
    threshold: Count | None = None
    min_body_stmts: Count | None = None
    type: Literal[2, 3] | None = None
    min_score: Score | None = None


def find_config(paths: list[str]) -> Path | None:
    """The nearest at or above the first path, in its checkout, else in the working directory."""
    start = Path(paths[0] if paths else ".").absolute()
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).is_file():
            return folder / CONFIG_NAME
        if (folder / ".git").exists():
            break
    return Path(CONFIG_NAME) if Path(CONFIG_NAME).is_file() else None


def load_options(config: Path | None, flags: dict[str, Any]) -> ScanOptions:
    """Flags win over the file."""
    settings = _File(config).settings() if config else {}
    if "scope" in flags or "detectors" in flags:
        settings = {
            key: value for key, value in settings.items() if key not in ("scope", "detectors")
        }
    for key in flags:
        if key not in ScanOptions.__struct_fields__:
            raise FoldError(
                f"unknown option `{key}`; {suggestion(key, ScanOptions.__struct_fields__)}"
            )
    try:
        return msgspec.convert(settings | flags, ScanOptions)
    except msgspec.ValidationError as error:
        field, problem = explain_invalid(error, ScanOptions)
        raise FoldError(f"the option `{field}`: {problem}") from error


@final
class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = open_document(path, "check --config").text

    def _error(self, key: str, problem: str, table: str = "") -> FoldError:
        """At the first line that sets `key`, from the start of its table on."""
        spelling = re.escape(key).replace("_", "[-_]")
        setting = re.compile(rf"^[^#\n]*?(?<![\w-]){spelling}[\"' ]*[=\].]", re.MULTILINE)
        found = setting.search(self._text, max(self._text.find(table), 0))
        line = self._text.count("\n", 0, found.start() if found else 0) + 1
        return FoldError(f"{self._path}:{line}: {problem}")

    def _table(self, value: object, known: Iterable[str] | None, name: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            key = name.strip("[]").rpartition(".")[2]
            raise self._error(key, f"`{key}` is no table here; write {name}")
        table = {key.replace("-", "_") if known else key: it for key, it in value.items()}
        for key in table if known else ():
            if key in _ONLY_FLAGS and name == "[scan]":
                flag = f"--{key.replace('_', '-')}"
                raise self._error(key, f"a file may not set `{key}`; give {flag} yourself", name)
            if key not in (known or ()):
                raise self._error(key, f"unknown key `{key}`; {suggestion(key, known or ())}", name)
        return table

    def _check(self, table: dict[str, Any], kind: type, name: str) -> None:
        try:
            msgspec.convert(table, kind)
        except msgspec.ValidationError as error:
            field, problem = explain_invalid(error, kind)
            key = field.partition("[")[0] or name.strip("[]")
            raise self._error(key, f"`{key}`: {problem}", name) from error

    def settings(self) -> dict[str, Any]:
        import tomllib  # few scans pay for it

        try:
            document = self._table(tomllib.loads(self._text), _SECTIONS, "")
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            fix = "write `/` in paths" if "Unescaped" in str(error) else "correct it"
            raise FoldError(f"{self._path} is not valid TOML: {error}; {fix}") from error
        if str(version := document.get("version", CONFIG_VERSION)) != str(CONFIG_VERSION):
            problem = f"it has version {version!r}, and this Fold reads 1; upgrade Fold"
            raise self._error("version", problem)
        settings = self._scan(document.get("scan", {}))
        settings.update(severities={}, models=[])
        for name, given in self._table(document.get("detectors", {}), None, "[detectors]").items():
            flags, title = _THRESHOLDS.get(name, {}), f"[detectors.{name}]"
            table = self._table(given, ("severity", *flags), title)
            self._check(table, _Tuning, title)
            settings |= {flags[key]: value for key, value in table.items() if key in flags}
            if "severity" in table:
                settings["severities"][name] = table["severity"]
        models = document.get("models", [])
        for given in models if isinstance(models, list) else [None]:
            settings["models"].append(self._table(given, UserModel.__struct_fields__, "[[models]]"))
            self._check(settings["models"][-1], UserModel, "[[models]]")
        return settings

    def _scan(self, given: object) -> dict[str, Any]:
        known = set(ScanOptions.__struct_fields__) - {"models", "severities", *_ONLY_FLAGS}
        settings, home = self._table(given, known, "[scan]"), str(self._path.absolute().parent)
        for key in ("scope", "detectors", "compiler_flags", *_PATH_LISTS):
            if isinstance(text := settings.get(key), str):
                parts = text.split() if key == "compiler_flags" else text.split(",")
                settings[key] = [part.strip() for part in parts]
        self._check(settings, ScanOptions, "[scan]")
        if settings.get("mode") == "rust":
            raise self._error("mode", "`rust` would start Cargo; give --mode rust yourself")

        def place(key: str, path: str) -> str:
            if not path.isprintable():
                raise self._error(key, "a single backslash starts an escape; write `/`", "[scan]")
            return shown_path(joined(home, path))

        for key, value in settings.items():
            if key in _PATH_LISTS:
                settings[key] = [place(key, part) for part in value]
            elif key in ("compile_db", "baseline"):
                settings[key] = place(key, value)
            elif key == "compiler_flags":
                settings[key] = with_paths(meaningful(value), partial(joined, home))
        return settings
