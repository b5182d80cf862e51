"""What the detectors of input that reaches a sink share."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from fold.detectors.base import Remark, Rule
from fold.ir.web import Flow


class Injection(Rule):
    """Which calls are its sinks, the knowledge packs say."""

    outcome: ClassVar[str]  # what the input becomes

    @classmethod
    def remarks(cls, flows: Iterable[Flow]) -> Iterator[Remark]:
        """One for each sink and each function that takes input for it, by the shortest way."""
        own = [flow for flow in flows if flow.detector == cls.name]
        serious = {_use(flow) for flow in own if not flow.is_minor}
        kept: dict[object, Flow] = {}
        for flow in sorted(own, key=lambda flow: (len(flow.steps), flow)):
            start = flow.steps[0][0] if flow.steps and not flow.rule else flow.spot
            if not (flow.is_minor and _use(flow) in serious):
                kept.setdefault((flow.spot, flow.rule, start.path, start.function), flow)
        return map(cls._remark, sorted(kept.values()))

    @classmethod
    def _remark(cls, flow: Flow) -> Remark:
        if flow.rule:
            values = (("rule", flow.rule),)
            return Remark(flow.spot, flow.message, flow.rule, "heuristic", (), flow.steps, values)
        where = f"in `{flow.callee}`" if flow.callee else "that this route returns"
        message = f"`{flow.source}` becomes part of {cls.outcome} {where}"
        subject = f"{flow.callee} {flow.steps[0][0].function}"
        return Remark(
            flow.spot, message, subject, "heuristic", steps=flow.steps, is_sure=not flow.is_minor
        )


def _use(flow: Flow) -> object:
    """One input in one function."""
    return flow.steps[:1], flow.spot.path, flow.spot.function
