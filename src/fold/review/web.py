"""What a change to JavaScript, TypeScript or Python does to findings, routes and exports."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from fold.frontends.web import templates
from fold.frontends.web.imports import short_name
from fold.frontends.web.knowledge import Knowledge, Pack, pack_of_models, read_pack
from fold.ir.web import Facts, Route
from fold.model.errors import FoldError
from fold.model.finding import Finding, Gap
from fold.model.paths import is_test
from fold.pipeline.lanes.web.project import PACK_FOLDER, WebProject, web_remarks
from fold.review.context import Context
from fold.review.edits import Edit, EditedFile
from fold.review.kinds import WEB, language_of
from fold.review.snapshot import Snapshot

_ENTRY_POINT: Final = re.compile(r"(?:^|/)(?:src/|lib/)?(?:index\.[mc]?[jt]s|__init__\.py)$")
_PUBLIC_FOLDER: Final = re.compile(r"(?:^|/)(?:api|public|sdk)(?:/|\.\w+$)")
_VARIABLE: Final = re.compile(r":\w+|<[^>]*>|\{[^}]*\}|\[[^\]]*\]")


def knowledge_of(context: Context) -> Knowledge:
    """A change may bring packs, but their sanitizers count only once they are in the base."""

    def packs(snapshot: Snapshot) -> dict[str, Pack]:
        paths = [it for it in snapshot.files if posixpath.dirname(it) == PACK_FOLDER]
        wanted = [path for path in sorted(paths) if path.endswith(".toml")]
        return {snapshot.files[path]: read_pack(path, snapshot.read(path)) for path in wanted}

    new = packs(context.head)
    try:
        old = packs(context.base)
    except FoldError as error:
        context.coverage.hints.append(f"the packs of the base were left out: {error}")
        old = {}
    for pack in new.values():
        pack.sanitizers = []
    return Knowledge([*(new | old).values(), pack_of_models(context.options.models)])


def review_web(context: Context, changed: set[str]) -> tuple[dict[str, Facts], dict[str, Facts]]:
    """The facts of the base and of the head. `changed` has the old and the new paths."""
    knowledge = knowledge_of(context)
    old, new = (
        WebProject(it, knowledge, context.run(), context.cache)
        for it in (context.base, context.head)
    )
    after = new.facts(_own_files(context, context.head))
    paths = _own_files(context, context.base)
    before = {it: after[it] for it in paths if it in after and old.version(it) == new.version(it)}
    before |= old.facts([path for path in paths if path not in before])
    affected = _with_importers(changed, before | after)
    if any(path.endswith(templates.SUFFIXES) for path in context.by_path):
        affected |= {path for path, it in (before | after).items() if it.renders}
    found: list[list[Finding]] = []
    for project, facts in ((old, before), (new, after)):
        served = project.served(facts)
        for path in changed.intersection(served, context.by_path):
            if context.by_path[path].kind == "test":
                context.by_path[path].kind = "source"  # the product imports it
        flows = project.flows(sorted(affected.intersection(served)))
        remarks = web_remarks(context.detectors, served.values(), flows.values())
        found.append([it for name in remarks for it in context.findings(name, remarks[name])])
        if project is old:
            context.gaps_of_base.update(
                (it.path, it.function) for it in old.count(facts, flows).gaps()
            )
    shown = {path: it for path, it in after.items() if path in affected and not it.skipped}
    context.coverage.absorb(new.count(shown, flows))
    context.failed_in_base(Gap(*it) for it in old.failures.items() if it[0] not in new.failures)
    # A route that the change leaves alone is not its fault, even if its siblings gain a guard.
    old_findings, new_findings = (
        [it for it in side if it.detector != "missing-auth" or it.location.path in changed]
        for side in found
    )
    context.compare(old_findings, new_findings)
    return before, after


def _own_files(context: Context, snapshot: Snapshot) -> list[str]:
    return sorted(
        path for path in snapshot.files if language_of(path) in WEB and context.is_own(path)
    )


def _with_importers(changed: set[str], facts: dict[str, Facts]) -> set[str]:
    importers: dict[str, list[str]] = defaultdict(list)
    for path, known in facts.items():
        is_python = language_of(path) == "python"
        for name in known.imports:
            is_folder = not name.strip("./") or (not is_python and name.endswith("/index"))
            given = posixpath.normpath(posixpath.join(path, "..", name)) if is_folder else name
            importers[short_name(given, is_python and not is_folder)].append(path)
    affected, pending = set(changed), list(changed)
    while pending:
        fresh = set(importers.pop(short_name(pending.pop(), False), ())) - affected
        affected |= fresh
        pending += fresh
    return affected


def _address(route: Route) -> tuple[str, str]:
    return route.method, _VARIABLE.sub("*", route.pattern)


def review_routes(context: Context, old: Iterable[Facts], new: Iterable[Facts]) -> list[Route]:
    """Of the changed files. Returns the routes that are new."""
    before: dict[tuple[str, str], list[Route]] = defaultdict(list)
    for route in (it for facts in old for it in facts.routes):
        before[_address(route)].append(route)
    add, fresh = context.signals.add, []
    for route in (it for facts in new for it in facts.routes):
        path, line, twins = route.spot.path, route.spot.line, before[_address(route)]
        if not twins:
            fresh.append(route)
            add("new-api", path, line, f"`{route.title}` is new")
            continue
        twin = next((it for it in twins if it.router == route.router), twins[0])
        twins.remove(twin)
        for verb, one, other in (("loses", twin, route), ("gains", route, twin)):
            for guard in (it for it in one.guards if it not in other.guards):
                how = guard if " " in guard else f"`{guard}`"
                add("authentication", path, line, f"`{route.title}` {verb} {how}")
    for route in (it for twins in before.values() for it in twins):
        add("public-api", route.spot.path, 0, f"the route `{route.title}` is removed")
    return fresh


def review_exports(context: Context, files: list[EditedFile], facts: dict[str, Facts]) -> None:
    """Those of a package's entry point, of what that imports, and of a folder named for it."""
    entries = [path for path in facts if _is_entry_point(context.base, path)]
    defined = {it.outline.name for file in files for it in file.new.definitions}
    for file in files:
        path = file.change.old_path
        stem = short_name(path, False)
        handed_on = {
            name
            for entry in entries
            if any(short_name(it, entry.endswith(".py")) == stem for it in facts[entry].imports)
            for name in re.findall(r"\w+|\*", "\n".join(context.base.lines(entry)))
        }
        is_open = path in entries or (bool(_PUBLIC_FOLDER.search(path)) and not file.old.routes)
        for edit in file.edits:
            is_public = is_open or not handed_on.isdisjoint(("*", edit.name.partition(".")[0]))
            has_moved = edit.new is None and edit.name in defined
            if edit.old and edit.old.is_exported and is_public and not has_moved:
                how = _break_in(edit, file.change.language == "python")
                if how:
                    context.signals.add("public-api", file.change.path, edit.line, how)


def _is_entry_point(snapshot: Snapshot, path: str) -> bool:
    found = _ENTRY_POINT.search(path)
    if found is None or is_test(path):
        return False
    folder = path[: found.start()]
    if path.endswith(".py"):
        above = posixpath.dirname(folder).removesuffix("src").rstrip("/")
        return not above or bool(snapshot.version(f"{above}/pyproject.toml"))
    return not folder or bool(snapshot.version(f"{folder}/package.json"))


def _break_in(edit: Edit, names_count: bool) -> str:
    """How a call that worked before can now fail."""
    if edit.old is None or edit.new is None:
        return f"`{edit.name}` is removed"
    old, new = edit.old.parameters, edit.new.parameters

    def required(parameters: list[str]) -> int:
        return sum(not name.endswith("?") for name in parameters)

    names, kept = ([it.rstrip("?") for it in side] for side in (old, new[: len(old)]))
    is_renamed = names != kept and (names_count or sorted(names) == sorted(kept))
    if required(new) > required(old) or len(new) < len(old) or is_renamed:
        return f"`{edit.name}({', '.join(old)})` becomes `{edit.name}({', '.join(new)})`"
    return ""
