"""Reads `fold.toml`."""

import difflib
from functools import partial
from pathlib import Path
from typing import Any, Final

import msgspec

from fold.model.errors import FoldError
from fold.model.options import ScanOptions, UserModel
from fold.model.text import decode_text
from fold.pipeline.flags import meaningful, with_paths
from fold.pipeline.relocation import joined
from fold.pipeline.sources import shown_path

CONFIG_NAME: Final = "fold.toml"
CONFIG_VERSION: Final = 1
# A file starts no program, writes nowhere and talks to no one.
_NOT_FLAGS: Final = frozenset(
    {"models", "severities", "allow_build", "cache_dir", "cache_mib", "scheduler", "query_driver"}
)
_THRESHOLDS: Final = {  # per detector, the flag that each of its keys stands for
    "complexity": {"threshold": "complexity_threshold"},
    "clone": {
        "min_body_stmts": "min_body_stmts",
        "type": "clone_type",
        "min_score": "clone_min_score",
    },
}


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
    settings = _read(config) if config else {}
    if "scope" in flags or "detectors" in flags:
        settings = {
            key: value for key, value in settings.items() if key not in ("scope", "detectors")
        }
    _reject_unknown(flags, ScanOptions.__struct_fields__, "the options")
    try:
        return msgspec.convert(settings | flags, ScanOptions)
    except msgspec.ValidationError as error:
        raise FoldError(f"{config or 'the options'}: {error}; correct that value") from error


def _read(path: Path) -> dict[str, Any]:
    import tomllib  # few scans pay for it

    try:
        document = tomllib.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; check --config") from error
    except tomllib.TOMLDecodeError as error:
        raise FoldError(f"{path} is not valid TOML: {error}; correct it") from error
    _reject_unknown(document, ("version", "scan", "detectors", "models", "quality"), str(path))
    if str(document.get("version", CONFIG_VERSION)) != str(CONFIG_VERSION):
        raise FoldError(
            f"{path} has version {document['version']!r}, and this Fold reads 1; upgrade Fold"
        )
    try:
        scan = msgspec.convert(document.get("scan", {}), dict[str, Any])
        detectors = msgspec.convert(document.get("detectors", {}), dict[str, dict[str, Any]])
        models = msgspec.convert(document.get("models", []), list[dict[str, Any]])
    except msgspec.ValidationError as error:
        raise FoldError(f"{path}: {error}; use [scan], [detectors.NAME] and [[models]]") from error
    settings = {key.replace("-", "_"): value for key, value in scan.items()}
    _reject_unknown(
        settings, tuple(set(ScanOptions.__struct_fields__) - _NOT_FLAGS), f"[scan] of {path}"
    )
    for name, table in detectors.items():
        flags = _THRESHOLDS.get(name, {})
        keys = {key.replace("-", "_"): value for key, value in table.items()}
        _reject_unknown(keys, ("severity", *flags), f"[detectors.{name}] of {path}")
        settings |= {flags[key]: value for key, value in keys.items() if key in flags}
    for model in models:
        _reject_unknown(model, UserModel.__struct_fields__, f"[[models]] of {path}")
    for key in ("scope", "detectors", "paths", "exclude", "vendored"):
        if isinstance(settings.get(key), str):
            settings[key] = [part.strip() for part in settings[key].split(",")]
    home = str(path.absolute().parent)
    if isinstance(settings.get("compile_db"), str):
        settings["compile_db"] = str(path.parent / settings["compile_db"])
    if isinstance(settings.get("baseline"), str):
        settings["baseline"] = str(path.parent / settings["baseline"].replace("\\", "/"))
    for key in ("paths", "binary"):
        if isinstance(settings.get(key), list):
            settings[key] = [str(path.parent / str(part)) for part in settings[key]]
    for key in ("exclude", "vendored"):
        if isinstance(settings.get(key), list):
            settings[key] = [shown_path(joined(home, str(part))) for part in settings[key]]
    if isinstance(words := settings.get("compiler_flags"), str | list):
        words = words.split() if isinstance(words, str) else list(map(str, words))
        settings["compiler_flags"] = with_paths(meaningful(words), partial(joined, home))
    if settings.get("mode") == "rust":
        raise FoldError(f"{path}: `mode = 'rust'` would start Cargo; give --mode rust yourself")
    severities = {
        name: table["severity"] for name, table in detectors.items() if "severity" in table
    }
    return settings | {"models": models, "severities": severities}


def _reject_unknown(table: dict[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, sorted(known), n=1)
            remedy = f"did you mean `{close[0]}`?" if close else f"use {', '.join(sorted(known))}"
            raise FoldError(f"unknown key `{key}` in {where}; {remedy}")
