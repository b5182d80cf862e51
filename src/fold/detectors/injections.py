"""What the detectors of input that reaches a sink share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from msgspec.structs import replace

from fold.detectors.base import Remark, Rule
from fold.engine.checker import suppressions
from fold.ir.web import ANY_FIELD, ROW, SERVED, STORED, Flow, Store


class Injection(Rule):
    """Which calls are its sinks, the knowledge packs say."""

    outcome: ClassVar[str]  # what the input becomes
    uses_are_one: ClassVar[bool] = False  # one fix, where the value is made, serves all its uses

    @classmethod
    def remarks(cls, flows: Iterable[Flow], stores: Sequence[Store]) -> Iterator[Remark]:
        """One for each flow, by the shortest way.

        Other ways to its sink are related to it, and so are later uses of a path in its function.
        """
        harmful = [it for it in stores if cls.name not in it.safe]
        own = [it for flow in flows if flow.detector == cls.name and (it := _whole(flow, harmful))]
        serious = [flow for flow in own if not flow.is_minor]
        by_sink: dict[object, list[Flow]] = defaultdict(list)
        for flow in sorted(own, key=lambda it: (it.is_optionally_checked, len(it.steps), it)):
            if not (flow.is_minor and any(_yields(flow, it) for it in serious)):
                by_sink[flow.spot, flow.rule].append(flow)
        by_input: dict[object, list[list[Flow]]] = defaultdict(list)
        for ways in sorted(by_sink.values()):
            first = ways[0]
            inputs = (
                (first.steps, first.part, first.is_optionally_checked)
                if cls.uses_are_one
                else first
            )
            by_input[inputs, first.spot.path, first.spot.function].append(ways)
        for (first, *others), *later in by_input.values():
            starts = {it.steps[0][0] for it in others if it.steps} - {it for it, _ in first.steps}
            related = *sorted(starts), *(ways[0].spot for ways in later)
            yield cls._remark(first)._replace(related=related)

    @classmethod
    def _remark(cls, flow: Flow) -> Remark:
        if flow.rule:
            values = (("rule", flow.rule),)
            return Remark(flow.spot, flow.message, flow.rule, "heuristic", (), flow.steps, values)
        where = f" in `{flow.callee}`" if flow.callee else ""
        is_stored = flow.needs_store or flow.source.startswith(STORED)
        source = f"`{flow.source}`" + (", once stored," if flow.needs_store else "")
        source = "data from the server" if flow.source == SERVED else source
        message = f"{source} becomes part of {flow.message or cls.outcome}{where}"
        subject = f"{flow.callee} {flow.steps[0][0].function}"
        is_sure = not (flow.is_minor or is_stored)
        doubt = suppressions.OPTIONAL_CHECK.name if flow.is_optionally_checked else ""
        return Remark(
            flow.spot, message, subject, "heuristic", steps=flow.steps, is_sure=is_sure, doubt=doubt
        )


def _yields(minor: Flow, serious: Flow) -> bool:
    """The same input goes on to worse, in this function or from it."""
    here = minor.spot.path, minor.spot.function
    spots = [serious.spot, *(spot for spot, _ in serious.steps)]
    return minor.steps[:1] == serious.steps[:1] and here in [(it.path, it.function) for it in spots]


def _whole(flow: Flow, stores: Sequence[Store]) -> Flow | None:
    """With the way into the database before it, if it needs one; None if there is none."""
    if not flow.needs_store:
        return flow
    names = [it for it in flow.part if it.isidentifier()]
    for store in stores:
        if flow.source == SERVED:
            is_read = [store.field] == names[-1:] and store.field != "id"
        elif flow.source != STORED + store.model:
            is_read = False
        elif names:
            is_read = store.field in (names[0], ANY_FIELD) and names[0] not in ("id", "_id", "pk")
        else:
            is_read = ROW in flow.part
        if is_read:
            return replace(flow, source=store.source, steps=(*store.steps, *flow.steps))
    return None
