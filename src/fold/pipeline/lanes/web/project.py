"""JavaScript, TypeScript and Python files through the cache, whether on disk or in git."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, Protocol, final

import msgspec

from fold.detectors.base import Remark
from fold.detectors.injections import Injection
from fold.detectors.registry import detector_named
from fold.detectors.security.web.missing_auth import MissingAuth
from fold.frontends.web.facts import facts_of
from fold.frontends.web.flows import FileFlows, find_flows
from fold.frontends.web.imports import Resolver
from fold.frontends.web.inheritance import guarded_routes
from fold.frontends.web.knowledge import Knowledge
from fold.frontends.web.parsing import read_module
from fold.frontends.web.scopes import File
from fold.ir.web import Facts, Module
from fold.model.finding import EVIDENCE, OUT_OF_TIME, Coverage, Gap
from fold.model.ids import digest
from fold.model.paths import TOO_LARGE, is_test, skipped_by_content, skipped_by_name
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import Cache
from fold.pipeline.tasks.workers import Lost

PROVENANCE: Final = "source", "tree-sitter"
PACK_FOLDER: Final = ".fold/packs"
ON_FLOWS: Final = (
    *("sql-injection", "command-injection", "path-traversal"),
    *("ssrf", "unsafe-html", "jwt-unsafe"),
)

_VERSIONS: Final = 3  # of one file's flows, as for branches that differ in what it imports
_MODULE: Final = msgspec.msgpack.Decoder(Module)


class Files(Protocol):
    """Paths are relative to the project."""

    def version(self, path: str) -> str:
        """Git's name for the contents. Empty if there is no such file, or no such `folder/`."""

    def read(self, path: str) -> bytes: ...

    def prefetch(self, paths: Iterable[str]) -> None: ...


@final
class WebProject:
    def __init__(self, files: Files, knowledge: Knowledge, run: Run, cache: Cache | None) -> None:
        self.version = files.version
        self.read = files.read
        self.failures: dict[str, str] = {}
        self._files = files
        self._knowledge = knowledge
        self._run = run
        self._cache = cache
        self._indexed: dict[str, File] = {}
        self._encoded: dict[str, bytes] = {}
        self._modules: dict[str, Module | None] = {}

    def _key(self, kind: str, path: str, *more: object) -> bytes:
        return digest(kind, path, self.version(path), *more)

    def _load(self, kind: str, path: str, shape: Any, *more: object) -> Any:
        return self._cache and self._cache.load(self._key(kind, path, *more), shape)

    def _save(self, kind: str, path: str, value: object, *more: object) -> None:
        if self._cache is not None:
            self._cache.save(self._key(kind, path, *more), value)

    def _in_workers(
        self, phase: str, task: Callable[[str], Any], paths: list[str]
    ) -> Iterator[Any]:
        self.failures.update(dict.fromkeys(paths, OUT_OF_TIME))
        with self._run.pool(task) as pool:
            for done, (index, result) in enumerate(pool.map(paths, self._run.until), 1):
                self._run.progress(phase, done, len(paths))
                if isinstance(result, Lost):
                    self.failures[paths[index]] = result.reason
                else:
                    del self.failures[paths[index]]
                    yield paths[index], result

    def _parse(self, path: str) -> tuple[Facts, bytes] | Lost:
        try:
            data = b"" if skipped_by_name(path) else self.read(path)
        except OSError as error:
            return Lost(f"it cannot be read: {error.strerror}")
        if reason := skipped_by_name(path) or skipped_by_content(data, is_code=True):
            return Facts(skipped=reason), b""
        module = read_module(path, data)
        return facts_of(path, module), msgspec.msgpack.encode(module)

    def facts(self, paths: Sequence[str]) -> dict[str, Facts]:
        """Those that fail are in `failures` instead."""
        found: dict[str, Facts] = {path: self._load("facts", path, Facts) for path in paths}
        missing = [path for path in paths if found[path] is None]
        self._files.prefetch(path for path in missing if not skipped_by_name(path))
        for path, (facts, encoded) in self._in_workers("parsing", self._parse, missing):
            found[path], self._encoded[path] = facts, encoded
            self._save("facts", path, facts)
            self._save("module", path, encoded)
        return {path: facts for path, facts in found.items() if facts is not None}

    def served(
        self, facts: Mapping[str, Facts], name_of: Callable[[str], str] = str
    ) -> dict[str, Facts]:
        """The product's code: all but the tests, and those of the tests that it imports."""
        readable = {path: it for path, it in facts.items() if not it.skipped}
        found = dict.fromkeys(path for path in readable if not is_test(name_of(path)))
        resolver = Resolver(lambda path: bool(self.version(path)), self.read)
        pending = list(found) if len(found) < len(readable) else []
        for path in pending:
            for imported in resolver.files(path, readable[path].imports):
                if imported in readable and imported not in found:
                    found[imported] = None
                    pending.append(imported)
        return {path: it for path, it in readable.items() if path in found}

    def module(self, path: str) -> Module | None:
        if path not in self._modules:
            encoded = self._encoded.get(path) or self._load("module", path, bytes)
            if encoded is None:
                parsed = self._parse(path)
                encoded = b"" if isinstance(parsed, Lost) else parsed[1]
            self._modules[path] = _MODULE.decode(encoded) if encoded else None
        return self._modules[path]

    def _is_current(self, known: FileFlows) -> bool:
        return all(
            bool(self.version(path))
            if seen == "+"
            else self.version(path) == seen or self._offers(path, known)
            for path, seen in known.reads.items()
        )

    def _offers(self, path: str, known: FileFlows) -> bool:
        """Whether a file has changed only in what was not asked of it."""
        module = self.module(path) if path in known.used and self.version(path) else None
        if module is None:
            return False
        if path not in self._indexed:
            self._indexed[path] = File(path, module)
        names, seen = known.used[path]
        return self._indexed[path].digest_of(names) == seen

    def _follow(self, path: str) -> FileFlows:
        return find_flows(path, self, self._knowledge)

    def flows(self, paths: Sequence[str]) -> dict[str, FileFlows]:
        packs = self._knowledge.digest
        earlier = {path: self._load("flows", path, list[FileFlows], packs) or [] for path in paths}
        found = {path: it for path in paths for it in earlier[path] if self._is_current(it)}
        self._run.coverage.units_from_cache += len(found)
        stale = [path for path in paths if path not in found]
        for path, flows in self._in_workers("analysing", self._follow, stale):
            found[path] = flows
            self._save("flows", path, [flows, *earlier[path]][:_VERSIONS], packs)
        return dict(sorted(found.items()))

    def count(
        self,
        facts: Mapping[str, Facts],
        flows: Mapping[str, FileFlows],
        shown: Callable[[str], str] = posixpath.normpath,
    ) -> Coverage:
        coverage = Coverage(units=len({*facts, *self.failures}))
        for path, known in facts.items():
            if known.skipped:
                coverage.units -= 1
                accepted_by = "" if known.skipped == TOO_LARGE else EVIDENCE
                coverage.left_out.append(Gap(shown(path), known.skipped, None, accepted_by))
            elif path not in self.failures:
                coverage.analyzed += 1
                coverage.functions += len(known.definitions)
                coverage.degraded += [Gap(shown(path), problem) for problem in known.problems[:1]]
        for path, reason in sorted(self.failures.items()):
            coverage.out_of_time |= reason == OUT_OF_TIME
            gaps = coverage.left_out if reason == OUT_OF_TIME else coverage.failed
            gaps.append(Gap(shown(path), reason))
        for path, found in flows.items():
            coverage.unknown_calls += found.unknown_calls
            coverage.cut_short += [
                Gap(shown(path), "it is too costly", it) for it in found.cut_short
            ]
        coverage.functions_cut_short = len(coverage.cut_short)
        return coverage


def web_remarks(
    detectors: Iterable[str], facts: Iterable[Facts], flows: Collection[FileFlows]
) -> dict[str, list[Remark]]:
    every = {flow for found in flows for flow in found.flows}
    stores = sorted({it for found in flows for it in found.stores})
    remarks = {}
    for name in detectors:
        rule = detector_named(name)
        if issubclass(rule, Injection):
            remarks[name] = list(rule.remarks(every, stores))
        elif rule is MissingAuth:
            remarks[name] = sorted(MissingAuth.remarks(guarded_routes(facts)))
    return remarks
