"""A whole review: classify the files, analyse the code, and score what was found."""

import contextlib
import functools
import re
from collections import Counter
from pathlib import Path
from typing import Any, Final, final

from msgspec.structs import astuple, replace

from fold.detectors.registry import select
from fold.frontends.web import templates
from fold.ir.web import Facts, Route
from fold.model.errors import FoldError
from fold.model.finding import CONFIDENCES, Finding, Gap
from fold.model.ids import digest
from fold.model.paths import LARGEST_FILE, is_test
from fold.model.progress import Progress
from fold.model.review import Review, ReviewedFile, level_of
from fold.report.masking import is_about_a_secret, without_secrets
from fold.report.wording import reason_of
from fold.review import decay, gaps, grants, locks, safeguards, schemas, secrets, web
from fold.review.change import FileChange
from fold.review.context import Context
from fold.review.edits import EditedFile
from fold.review.git import DEEPEN, EXECUTABLE, PLAIN, Repository
from fold.review.kinds import WEB, language_of
from fold.review.lexical import Lexical
from fold.review.settings import options_for
from fold.review.snapshot import snapshots
from fold.review.trivial import is_only_layout, is_only_metadata

_HARMLESS: Final = frozenset({"docs", "asset", "lock", "metadata"})
_REASON_OF_KIND: Final = {"test": "tests", "config": "configuration", "submodule": "configuration"}
_REASON_OF_DETECTOR: Final = {"clone": "duplicate"} | {
    name: name for name in ("complexity", "weak-test", "missing-test")
}
_MODES: Final = {
    (PLAIN, EXECUTABLE): "it becomes executable",
    (EXECUTABLE, PLAIN): "it is no longer executable",
}
_FOUND_BY_PATH: Final = re.compile(r"(?:^|/)middleware\.[jt]s$")  # by Next.js
_SETTING: Final = re.compile(r"\s*(?:export\s+|-\s+)?[\"']?([\w.@/-]+)[\"']?\s*[:=]")


def review(
    folder: Path, base: str | None, head: str | None, flags: dict[str, Any], progress: Progress
) -> Review:
    repository = Repository(folder)
    start, end = repository.endpoints(base, head)
    sides = snapshots(repository, start, end)
    options = options_for(repository.root, sides[0], flags)
    detectors = select(["security"], ["missing-auth"])
    if repository.is_shallow and base is None and sides[0].entries == sides[1].entries:
        raise FoldError(f"this shallow clone shows no change; {DEEPEN}, and give --base")
    with contextlib.chdir(repository.root):
        found = _Reviewer(Context(repository.root, sides, options, detectors, progress)).review()
    return replace(found, base=start, head=end)


@final
class _Reviewer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._add = context.signals.add
        self._files: dict[str, ReviewedFile] = {}
        self._made: list[ReviewedFile] = []  # generated or minified code
        self._may_rebuild = False  # something changes that such code may be made from

    def review(self) -> Review:
        context = self._context
        code = [change for change in context.changes if self._classify(change)]
        self._generated()
        secrets.review_secrets(context)
        scripts = [change for change in code if change.language in WEB]
        if scripts or any(
            it.path.endswith(templates.SUFFIXES) and it.kind == "source" for it in context.changes
        ):
            self._scripts(scripts)
        for language in ("c", "rust"):
            if compiled := [change for change in code if change.language == language]:
                self._compiled(language, compiled)
        if context.cache is not None:
            context.cache.tidy()
        return secrets.masked(context, self._result())

    def _classify(self, change: FileChange) -> bool:
        """Returns whether it is code that needs analysis."""
        path, kind, status = change.path, change.kind, change.status
        old_path = change.old_path if status == "renamed" else None
        self._files[path] = entry = ReviewedFile(
            path, status, kind, old_path, len(change.added), len(change.removed)
        )
        is_foreign = not self._context.is_wanted(path)
        note = change.skipped or ("vendored or excluded" if is_foreign and change.language else "")
        if note:
            entry.analysis, entry.note = "skipped", note
        if len(set(change.modes)) > 1:
            self._add("moved", path, 0, _MODES.get(change.modes, "its mode changes"))
        if change.is_same and not old_path:
            return False
        if kind in _HARMLESS:
            if kind == "lock":
                self._may_rebuild = True
                locks.review_lock(self._context.signals, change)
            self._add(kind, path, 0, f"it is {status}")
        elif change.is_same:
            # Tools find their settings by path, so a move turns them on or off.
            is_placed = kind == "config" or any(map(_FOUND_BY_PATH.search, _paths_of([change])))
            self._add("configuration" if is_placed else "moved", path, 0, f"it was `{old_path}`")
            return bool(change.language and not note)
        elif note:
            # A mark that the change itself adds does not make written code harmless.
            was_written = status != "deleted" and not change.was_skipped
            is_made = note in ("minified", "generated") and not was_written
            reason = "generated" if is_made else "not-analysed"
            reason = "data" if kind == "data" else _REASON_OF_KIND.get(kind, reason)
            is_new_bundle = (status, note) == ("added", "minified")  # nothing loads it yet
            if reason == "generated" and status != "deleted" and not is_new_bundle:
                self._made.append(entry)
            else:
                self._add(reason, path, 0, f"it is {status}, and {note}")
        elif is_only_layout(change):
            self._add("formatting", path, change.first_line, "its code is the same")
            return bool(old_path and change.language)
        elif is_only_metadata(change):
            self._may_rebuild = True  # for a release
            self._add(
                "metadata", path, change.first_line, "only what describes the package changes"
            )
        else:
            self._may_rebuild |= kind != "test"
            self._by_kind(change, entry)
            return bool(change.language)
        return False

    def _generated(self) -> None:
        """It is harmless only as the echo of another change."""
        for entry in self._made:
            message = f"it is {entry.status}, and {entry.note}"
            if self._may_rebuild:
                self._add("generated", entry.path, 0, message)
            else:
                self._add("not-analysed", entry.path, 0, f"{message}, but its sources are the same")

    def _by_kind(self, change: FileChange, entry: ReviewedFile) -> None:
        signals, kind, path = self._context.signals, change.kind, change.path
        entry.analysis = "analysed" if change.language else "classified"
        if kind == "schema":
            schemas.review_migration(signals, change)
        if kind == "source" or (kind == "schema" and change.status != "added"):
            schemas.review_models(signals, change)
        if kind in ("data", "config"):
            grants.review_grants(signals, change)
        if kind == "contract":
            schemas.review_contract(signals, change)
        elif kind == "config":
            lines = [*change.added.values(), *change.removed.values()]
            keys = list(dict.fromkeys(found[1] for it in lines if (found := _SETTING.match(it))))
            named = ", ".join(f"`{key}`" for key in keys[:4]) + ", …" * (len(keys) > 4)
            self._add(
                "configuration",
                path,
                change.first_line,
                f"it is {change.status}" + (named and f": {named}"),
            )
        elif kind in ("test", "data"):
            self._add(
                _REASON_OF_KIND.get(kind, kind), path, change.first_line, f"it is {change.status}"
            )
        elif kind == "source" and not change.language:
            entry.analysis, entry.note = "unsupported", "its language is not analysed"
            reason = "authentication" if decay.is_auth_path(change) else "behaviour"
            self._add(reason, path, change.first_line, f"it is {change.status}")
            if path.endswith(".sql") and re.search(
                rb"(?i)\b(?:alter|drop|create)\s+table\b", change.data
            ):
                schemas.review_migration(signals, change)

    def _scripts(self, changes: list[FileChange]) -> None:
        context = self._context
        before, after = web.review_web(context, _paths_of(changes))
        files = [
            EditedFile(it, before.get(it.old_path, Facts()), after.get(it.path, Facts()))
            for it in changes
        ]
        for change in changes:
            self._files[change.path].kind = change.kind
        sources = [file for file in files if file.change.kind == "source"]
        routes = web.review_routes(context, (it.old for it in sources), (it.new for it in sources))
        web.review_exports(context, sources, before)
        for language in sorted(WEB):
            facts = {path: it for path, it in after.items() if language_of(path) == language}
            own = [file for file in files if file.change.language == language]
            decay.review_callers(context, [it for it in own if it in sources], facts)
            self._decay(own, facts, routes)

    def _compiled(self, language: str, changes: list[FileChange]) -> None:
        from fold.review.native import review_c, review_rust

        context, files, sides = self._context, [], {}
        for change in changes:
            old, new = (
                Lexical(change.old_path, change.old_lines),
                Lexical(change.path, change.lines),
            )
            sides[change.path] = old, new
            file = EditedFile(change, old.facts, new.facts)
            file.has_other_changes = old.rest != new.rest
            if not file.changes_behaviour and old.words != new.words and change.kind == "source":
                reason = "tests" if old.facts.tests or new.facts.tests else "formatting"
                self._add(reason, change.path, change.first_line, "its functions are the same")
            files.append(file)
        sources = [file for file in files if file.change.kind == "source"]
        facts = self._lexical_facts(language)
        if sources and language == "c":
            review_c(context, sources, _paths_of(changes))
            safeguards.review_safeguards(context, sources, sides)
        elif sources:
            review_rust(context, _paths_of(changes))
            decay.review_callers(context, sources, facts)
        self._decay(files, facts, [])

    def _lexical_facts(self, language: str) -> dict[str, Facts]:
        head, cache = self._context.head, self._context.cache
        paths = [
            it
            for it in sorted(head.files)
            if language_of(it) == language and self._context.is_own(it)
        ]
        keys = {path: digest("tokens", path, head.files[path]) for path in paths}
        found = {path: it for path in paths if cache and (it := cache.load(keys[path], Facts))}
        missing = [path for path in paths if path not in found]
        head.prefetch(missing)
        for path in (it for it in missing if len(head.read(it)) <= LARGEST_FILE):
            found[path] = Lexical(path, head.lines(path)).facts
            if cache is not None:
                cache.save(keys[path], found[path])
        return dict(sorted(found.items()))

    def _decay(self, files: list[EditedFile], facts: dict[str, Facts], routes: list[Route]) -> None:
        context = self._context
        sources = [it for it in files if it.change.kind == "source" and not is_test(it.change.path)]
        for file in sources:
            decay.review_behaviour(context, file)
        decay.review_tests(context, files)
        if sources:
            decay.review_checks(context, sources)
            decay.review_complexity(context, sources)
            decay.review_copies(context, sources, facts)
            decay.review_reach(context, sources, facts, routes)

    def _result(self) -> Review:
        context = self._context
        least = CONFIDENCES.index(context.options.min_confidence)
        findings = _ordered(
            [it for it in context.introduced if CONFIDENCES.index(it.confidence) >= least]
        )
        resolved = _ordered(context.resolved)
        for finding in findings:
            place = finding.location
            is_harmless = is_test(place.path) and not is_about_a_secret(finding)
            kind = "test-finding" if is_harmless else "security-finding"
            self._add(
                _REASON_OF_DETECTOR.get(finding.detector, kind),
                place.path,
                place.line,
                finding.message,
                detector=finding.detector,
                id=finding.id,
            )
        for finding in resolved:
            self._add(
                "resolved", finding.location.path, 0, finding.message, detector=finding.detector
            )
        coverage = context.coverage
        seen: Counter[str] = Counter()
        for gap in coverage.gaps():
            if entry := self._files.get(gap.path):
                entry.analysis = "skipped" if gap in coverage.failed else "capped"
                entry.note = reason_of(gap)
                entry.note += f" (and {seen[gap.path]:,} more)" if seen[gap.path] else ""
                seen[gap.path] += 1
        listed = {gap.path for gap in coverage.left_out}
        coverage.left_out += [
            Gap(it.path, it.note)
            for it in self._files.values()
            if it.analysis in ("skipped", "unsupported") and it.path not in listed
        ]
        gaps.accept_gaps(context)
        # What the cache held is no part of the verdict, which is the same from run to run.
        coverage.from_cache = coverage.units_from_cache = 0
        coverage.functions_cut_short = len(coverage.cut_short)
        reasons = context.signals.reasons()
        score = sum(reason.points for reason in reasons)
        review = Review(level=level_of(score), score=score, findings=findings, reasons=reasons)
        return replace(
            review,
            files=list(self._files.values()),
            coverage=coverage,
            resolved=resolved,
            excerpts=self._excerpts(findings),
        )

    def _excerpts(self, findings: list[Finding]) -> dict[str, dict[int, str]]:
        lines = functools.cache(self._context.head.lines)
        read = without_secrets(lambda path, line: "".join(lines(path)[line - 1 : line]), findings)
        found: dict[str, dict[int, str]] = {}
        for place in (step for finding in findings for step in finding.trace):
            found.setdefault(place.path, {})[place.line] = read(place.path, place.line)[:2000]
        return found


def _paths_of(changes: list[FileChange]) -> set[str]:
    return {path for change in changes for path in (change.old_path, change.path)}


def _ordered(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda it: (it.severity == "note", astuple(it.location)[:3], it.id))
