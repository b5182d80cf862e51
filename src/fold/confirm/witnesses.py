"""Violation witnesses in SV-COMP's two exchange formats: GraphML 1.0 and YAML 2.0."""

import json
import re
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Final, NamedTuple
from xml.etree import ElementTree

from fold.confirm.documents import absolute
from fold.confirm.model import Artifact, FindingConfirmationResult, FindingConfirmationTask
from fold.model.finding import Finding, Report, Step
from fold.model.version import VERSION
from fold.system.sources import Sources, file_digest
from fold.system.writing import make_folder, replace_file

_PROPERTIES: Final = {
    **dict.fromkeys(("null-deref", "unchecked-alloc", "oob", "uaf"), "G valid-deref"),
    **dict.fromkeys(("double-free", "bad-free"), "G valid-free"),
    "leak": "G valid-memtrack",
    "overflow": "G ! overflow",
}
_KEYS: Final = {
    "graph": "witness-type sourcecodelang producer specification programfile programhash "
    "architecture creationtime",
    "node": "entry violation",
    "edge": "startline control assumption",
}
_TYPES: Final = {"entry": "boolean", "violation": "boolean", "startline": "int"}
_PLAIN_IF: Final = re.compile(r"\s*(?:\}\s*)?(?:else\s+)?(if|while)\s*\((?P<test>[^?&|]*)\)[^?&|]*")


class _Witness(NamedTuple):
    path: str
    specification: str
    is_32_bit: bool
    time: str
    assumption: str  # on the entry's parameters
    steps: list[Step]  # those in the file, the fault last


def write_witnesses(
    report: Report,
    tasks: list[FindingConfirmationTask],
    results: list[FindingConfirmationResult],
    folder: Path,
) -> Iterator[str]:
    """For each finding that was shown to be real. It yields why there is none for some."""
    findings = {finding.id: finding for finding in report.findings}
    for task, result in zip(tasks, results, strict=True):
        if result.state not in ("proved", "concrete-witness"):
            continue
        if task.lane != "clang" or not task.target.path.endswith((".c", ".h", ".i")):
            yield f"no witness for {task.finding_id}: the formats are defined for C only"
            continue
        witness = _collect(report, findings[task.finding_id], task)
        make_folder(folder / task.finding_id)
        for kind, text in (("graphml", _graphml(witness)), ("yml", _yaml(witness))):
            path = f"{task.finding_id}/witness.{kind}"
            replace_file(folder / path, text)
            result.artifacts.append(Artifact(f"witness-{kind.replace('yml', 'yaml')}", path))


def _collect(report: Report, finding: Finding, task: FindingConfirmationTask) -> _Witness:
    place, target = finding.location, task.target
    # SV-COMP has no property for the other faults, so they are named after their detector.
    formula = _PROPERTIES.get(finding.detector, f"G ! {finding.detector}")
    steps = [step for step in finding.trace[:-1] if step.path == place.path]
    steps.append(place.as_step("", "fault"))
    equalities = [
        f"{value.name} == {value.value}"
        for value in task.controlled_values
        if value.slot.isdigit() and value.form == "number" and value.name.isidentifier()
    ]
    return _Witness(
        absolute(report, place.path),
        f"CHECK( init({target.entry}()), LTL({formula}) )",
        any("-m32" in unit.arguments for unit in report.units),
        datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        " && ".join(equalities),
        steps,
    )


def _branch(witness: _Witness, step: Step) -> tuple[int, bool] | None:
    """The column of the keyword and the way taken, where the step is a whole plain condition."""
    found = _PLAIN_IF.fullmatch(Sources().line(witness.path, step.line))
    said = re.fullmatch(r"assuming `(.+)` is (true|false)", step.message)
    if step.kind != "branch" or found is None or said is None:
        return None
    written = re.sub(r"\s", "", found["test"])
    tested = re.sub(r"\s", "", said[1])
    bare = re.sub(r"!=(?:NULL|0)$", "", tested)
    for spelling, is_negated in ((tested, False), (bare, False), (f"!{bare}", True)):
        if written == spelling or written.startswith(f"{spelling})"):
            return found.start(1) + 1, (said[2] == "true") != is_negated
    return None


def _graphml(witness: _Witness) -> str:
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
    for domain, names in _KEYS.items():
        for name in names.split():
            attributes = {
                "id": name,
                "for": domain,
                "attr.name": name,
                "attr.type": _TYPES.get(name, "string"),
            }
            key = ElementTree.SubElement(root, "key", attributes)
            if domain == "node":
                ElementTree.SubElement(key, "default").text = "false"

    def add(
        parent: ElementTree.Element, tag: str, data: dict[str, str], **attributes: str
    ) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag, attributes)
        for name, value in data.items():
            ElementTree.SubElement(element, "data", key=name).text = value
        return element

    about = {
        "witness-type": "violation_witness",
        "sourcecodelang": "C",
        "producer": f"Fold {VERSION}",
        "specification": witness.specification,
        "programfile": witness.path,
        "programhash": file_digest(witness.path),
        "architecture": "32bit" if witness.is_32_bit else "64bit",
        "creationtime": witness.time,
    }
    graph = add(root, "graph", about, edgedefault="directed")
    edges = []
    if witness.assumption:
        edges.append({"assumption": f"{witness.assumption};"})
    for step in witness.steps:
        edge = {"startline": str(step.line)}
        branch = _branch(witness, step)
        if branch is not None:
            edge["control"] = f"condition-{str(branch[1]).lower()}"
        if edge not in edges[-1:] and (branch or step.kind in ("origin", "fault")):
            edges.append(edge)
    add(graph, "node", {"entry": "true"}, id="N0")
    for number, edge in enumerate(edges, 1):
        add(graph, "node", {"violation": "true"} if number == len(edges) else {}, id=f"N{number}")
        add(graph, "edge", edge, source=f"N{number - 1}", target=f"N{number}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _yaml(witness: _Witness) -> str:
    waypoints: list[dict[str, Any]] = []
    for step in witness.steps:
        location = {"file_name": witness.path, "line": step.line, "function": step.function}
        branch = _branch(witness, step)
        if branch is not None:
            constraint = {"value": str(branch[1]).lower()}
            location["column"] = branch[0]
            waypoints.append({"type": "branching", "constraint": constraint, "location": location})
        elif step.kind == "fault":
            waypoints.append({"type": "target", "location": location})
    entry = {
        "entry_type": "violation_sequence",
        "metadata": {
            "format_version": "2.0",
            "uuid": str(uuid.uuid4()),
            "creation_time": witness.time,
            "producer": {"name": "Fold", "version": VERSION},
            "task": {
                "input_files": [witness.path],
                "input_file_hashes": {witness.path: file_digest(witness.path)},
                "specification": witness.specification,
                "data_model": "ILP32" if witness.is_32_bit else "LP64",
                "language": "C",
            },
        },
        "content": [{"segment": [{"waypoint": {"action": "follow", **w}}]} for w in waypoints],
    }
    return "\n".join(_block([entry])) + "\n"


def _block(value: object) -> list[str]:
    """YAML's block style. A JSON string is a valid YAML string."""
    lines = []
    if isinstance(value, list):
        for item in value:
            first, *rest = _block(item)
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
    elif isinstance(value, dict):
        for key, item in value.items():
            name, inner = key if key.isidentifier() else json.dumps(key), _block(item)
            is_nested = isinstance(item, list | dict)
            lines += (
                [f"{name}:", *(f"  {line}" for line in inner)]
                if is_nested
                else [f"{name}: {inner[0]}"]
            )
    return lines or [json.dumps(value, ensure_ascii=False)]
