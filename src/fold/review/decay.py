"""What changed functions do to the project, in any language: risk, complexity, copies, tests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Final

from fold.detectors.base import Remark, listed, spot_of
from fold.detectors.quality.review.missing_test import MissingTest
from fold.detectors.quality.review.weak_test import WeakTest
from fold.detectors.similarity import clone_groups
from fold.ir.web import Facts, Route
from fold.model.paths import is_test
from fold.model.text import words_of
from fold.review.change import FileChange
from fold.review.context import Context
from fold.review.edits import Edit, EditedFile
from fold.review.kinds import kind_of, language_of

_AUTH: Final = (
    r"auth[nz]?|authed|authenticat\w+|authori[sz]\w+|oauth\d?|log ?in|jwt|sso|saml|rbac|acl|csrf"
    r"|permissions?|passwords?|passwd"
)
_AUTH_PATH: Final = re.compile(rf"(?:^| )(?:{_AUTH})(?: |$)")
_AUTH_NAME: Final = re.compile(
    rf"(?:^| )(?:{_AUTH}|(?:verify|validate|require|requires|check|revoke|is) "
    r"(?:\w+ )?(?:session|admin|role|credentials|api key)|verify (?:\w+ )?token)(?: |$)"
)
_CHECK_NAME: Final = re.compile(
    r"(?:^| )(?:authenticate|authori[sz]e|auth middleware|(?:login|admins?|authed|auth|permission) "
    r"(?:required|only)|(?:requires?|ensure|check|verify|has) (?:\w+ )?(?:auth\w*|login|logged"
    r"|admin"
    r"|user|roles?|permissions?|password|signature|csrf|access))(?: |$)"
)
_USE: Final = re.compile(r"^\s*(?://|#|\*).*|@(\w+)|\buse\(.*?(\w+)(?:\(.*)?\)|\b(\w+)\s*\(")
_MARKUP: Final = re.compile(r"\.(?:html?|vue|svelte|astro|jinja2?|j2|ejs|hbs|pug)$")
_MOST_CALLERS: Final = 200


def is_auth_path(change: FileChange) -> bool:
    words = words_of(f"{change.old_path} {change.path}")
    return bool(_AUTH_PATH.search(words)) and not _MARKUP.search(change.path)


def review_behaviour(context: Context, file: EditedFile) -> None:
    """A screen that shows a login form decides nothing."""
    change, add = file.change, context.signals.add
    is_screen = (file.new.has_markup or file.old.has_markup) and not file.new.routes
    is_auth = is_auth_path(change) and not is_screen
    for edit in file.edits:
        is_named = not is_screen and _AUTH_NAME.search(words_of(edit.name))
        doubt = file.doubts.get(edit.name)
        message = edit.described + (f", and is not proved equivalent: {doubt}" if doubt else "")
        if is_auth or is_named:
            add("authentication", change.path, edit.line, message)
        elif edit.name not in file.differing:
            add("behaviour", change.path, edit.line, message)
    if file.has_other_changes:
        message = (
            "code outside functions changes"
            if change.status == "modified"
            else f"it is {change.status}"
        )
        add("authentication" if is_auth else "behaviour", change.path, change.first_line, message)


def review_checks(context: Context, files: list[EditedFile]) -> None:
    """A check of who may do something is used less often than before, wherever it stood."""

    def checks(lines: dict[int, str]) -> list[str]:
        used = [it for line in lines.values() for found in _USE.findall(line) for it in found if it]
        return [name for name in used if _CHECK_NAME.search(words_of(name))]

    changes = [it.change for it in files if it.change.status != "deleted"]
    lost = Counter(name for it in changes for name in checks(it.removed))
    lost -= Counter(name for it in changes for name in checks(it.added))
    for file in (it for it in files if it.changes_behaviour and not it.old.has_markup):
        for name in sorted(lost.keys() & checks(file.change.removed)):
            message = f"a use of `{name}` is removed"
            context.signals.add("authentication", file.change.path, file.change.first_line, message)


def add_callers(
    context: Context, file: EditedFile, edit: Edit, callers: Iterable[tuple[str, str]]
) -> None:
    """Each by its path and name."""
    found = sorted(set(callers))
    if found:
        message = f"`{edit.name}` is used by {listed([name for _, name in found])}"
        named = ", ".join(f"{name} ({path})" for path, name in found[:_MOST_CALLERS])
        context.signals.add("callers", file.change.path, edit.line, message, callers=named)


def review_callers(context: Context, files: list[EditedFile], facts: dict[str, Facts]) -> None:
    """By name, so only for a name that one function has."""
    definitions = [it for known in facts.values() for it in known.definitions]
    counts = Counter(_bare(it.outline.name) for it in definitions)
    edits = [
        (file, it) for file in files for it in file.edits if it.old and counts[_bare(it.name)] == 1
    ]
    wanted = {_bare(edit.name) for _, edit in edits}
    users: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for definition in definitions:
        for name in wanted.intersection(definition.mentions) - {_bare(definition.outline.name)}:
            users[name].append((definition.outline.path, definition.outline.name))
    for file, edit in edits:
        add_callers(context, file, edit, users[_bare(edit.name)])


def _bare(name: str) -> str:
    return re.split(r"\.|::", name)[-1]


def review_complexity(context: Context, files: list[EditedFile]) -> None:
    threshold, remarks = context.options.complexity_threshold, []
    moved = {it.digest for file in files for it in file.old.definitions}
    for old, new in (edit for file in files for edit in file.edits):
        before = old.outline.complexity if old else 0
        if new and new.digest not in moved and new.outline.complexity >= max(threshold, before + 1):
            name, now = new.outline.name, new.outline.complexity
            how = f"rises from {before} to {now}" if old else f"is {now}"
            values = ("complexity", str(now)), ("threshold", str(threshold))
            message = f"the complexity of `{name}` {how}"
            remarks.append(Remark(spot_of(new.outline), message, "", values=values))
    context.introduce(context.findings("complexity", remarks))


def review_copies(context: Context, files: list[EditedFile], facts: dict[str, Facts]) -> None:
    """Only a new function is a new copy; one that moved or was renamed is not."""
    options = context.options
    edits = [edit for file in files for edit in file.edits]
    gone = {tuple(old.outline.tokens) for old, new in edits if old and not new}
    fresh = [
        new.outline
        for old, new in edits
        if new
        and (old is None or old.outline.statements < options.min_body_stmts)
        and new.outline.statements >= options.min_body_stmts
        and tuple(new.outline.tokens) not in gone
    ]
    score = options.clone_min_score if options.clone_type == 3 else 1.0
    slack = (2 - score) / score
    sizes = {len(outline.tokens) for outline in fresh}
    candidates = (
        [
            it.outline
            for path, known in facts.items()
            if kind_of(path) == "source"
            for it in known.definitions
            if any(size / slack <= len(it.outline.tokens) <= size * slack for size in sizes)
        ]
        if fresh
        else []
    )
    new_spots, remarks = set(map(spot_of, fresh)), []
    for members, likeness in clone_groups(candidates, options.min_body_stmts, score):
        *others, last = sorted(map(spot_of, members), key=lambda spot: (spot in new_spots, spot))
        if last in new_spots:
            message = f"`{last.function}` repeats {listed(sorted({it.function for it in others}))}"
            values = (("score", f"{likeness:.2f}"),)
            remarks.append(Remark(last, message, "", related=tuple(others), values=values))
    context.introduce(context.findings("clone", remarks))


def review_tests(context: Context, files: list[EditedFile]) -> None:
    weak = []
    for file in files:
        known = {(it.spot.function, it.weakness) for it in file.old.tests}
        weak += [it for it in file.new.tests if (it.spot.function, it.weakness) not in known]
    context.introduce(context.findings(WeakTest.name, WeakTest.remarks(weak)))
    if sum(len(file.new.tests) - len(file.old.tests) for file in files) < 0:
        kept = {test.spot.function for file in files for test in file.new.tests}
        for test in (it for file in files for it in file.old.tests if it.spot.function not in kept):
            context.signals.add(
                "tests-removed", test.spot.path, 0, f"`{test.spot.function}` is removed"
            )


def review_reach(
    context: Context, files: list[EditedFile], facts: dict[str, Facts], new_routes: list[Route]
) -> None:
    """`files` and `facts` are those of one language."""
    mentioned = {
        name
        for known in facts.values()
        for it in known.tests
        if not it.weakness
        for name in it.mentions
    }
    for path, known in facts.items():
        if is_test(path):
            cases = {test.spot.function for test in known.tests}
            helpers = [it for it in known.definitions if _bare(it.outline.name) not in cases]
            mentioned.update(name for it in helpers for name in it.mentions)
    has_own_tests = bool(mentioned) or any(known.tests for known in facts.values())
    if not has_own_tests and any(
        kind_of(it) == "test" and not language_of(it) for it in context.head.files
    ):
        return
    served = [known for path, known in facts.items() if not is_test(path)]
    routes = [route for known in served for route in known.routes]
    changed = [edit.new for file in files for edit in file.edits if edit.new]
    names = {(it.outline.path, it.outline.name) for it in changed}
    touched = [it for it in routes if it in new_routes or (it.spot.path, it.spot.function) in names]
    if changed or touched:
        rule = MissingTest(mentioned, served)
        context.introduce(context.findings(MissingTest.name, rule.remarks(changed, touched)))
