"""Checks calls against the sinks and rules of the packs, and keeps the flows that it finds."""

from collections import defaultdict
from collections.abc import Iterable
from typing import final

from fold.frontends.web import sinks
from fold.frontends.web.context import Context
from fold.frontends.web.knowledge import CallRule, Meaning, Sink, is_named
from fold.frontends.web.library import Arguments
from fold.frontends.web.uses import reads_only
from fold.frontends.web.values import (
    OPTIONALLY,
    Taint,
    Value,
    after_tests,
    is_fresh,
)
from fold.ir.web import Flow, Node, Store, dotted


@final
class FlowLog:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.retyped: set[Flow] = set()  # into responses that then got another type than HTML
        self.sent_as_html: set[Flow] = set()  # of those, the ones that some path still returns
        self.stores: set[Store] = set()
        self._flows: set[Flow] = set()
        self._pending_rules: list[tuple[CallRule, Flow]] = []  # another call may excuse these
        # Per file and function, the callees that broke no rule.
        self._plain_calls: dict[tuple[str, str], set[str]] = defaultdict(set)

    def check(
        self, meaning: Meaning, name: str, node: Node, holder: Value, arguments: Arguments
    ) -> frozenset[Flow]:
        """Returns the flows into the body of a response."""
        pages: frozenset[Flow] = frozenset()
        if not (meaning.sinks or meaning.rules):
            return pages
        written = "" if node.parts[0].kind == "module" else dotted(node.parts[0])
        for sink in meaning.sinks:
            reaching = sinks.reaching(sink, written, holder, arguments, self._context.cleared)
            flows = self.report(sink, node, written, reaching)
            pages = pages.union(flows) if sink.form == "body" else pages
        for rule in meaning.rules:
            taints = sinks.applies(rule, holder, arguments, self._context.cleared)
            if taints is not None and not reads_only(
                rule.unless_only_read, node, self._context.frame.body
            ):
                steps = taints[0].steps if taints else ()
                flow = Flow(
                    self._context.spot(node),
                    rule.detector,
                    written,
                    "",
                    steps,
                    rule.id,
                    rule.message,
                )
                self._pending_rules.append((rule, flow))
                if rule.unless_calls:
                    return pages
        self._plain_calls[self._context.frame.file.path, self._context.frame.name].add(name)
        return pages

    def report(self, sink: Sink, node: Node, callee: str, taints: Iterable[Taint]) -> list[Flow]:
        shown = ".".join(callee.replace("?.", "").split(".")[-2:])
        flows = [
            Flow(
                self._context.spot(node),
                sink.detector,
                shown,
                it.origin[0],
                it.steps,
                message=sink.outcome,
                is_minor=sink.minor,
                part=it.origin[1:],
                needs_store=not (is_fresh(it) or sink.distrusts_server),
                is_optionally_checked=OPTIONALLY + sink.detector in it.safe,
            )
            for it in taints
        ]
        self._flows.update(flows)
        return flows

    def store(self, model: str, field: str, value: Value, node: Node) -> None:
        step = self._context.spot(node), "it is written to the database"
        for taint in filter(is_fresh, after_tests(value.every_taint, self._context.cleared)):
            safe = tuple(sorted(taint.safe))
            self.stores.add(Store(model, field, taint.origin[0], safe, (*taint.steps, step)))

    def confirmed(self) -> list[Flow]:
        """The flows that nothing later in their function made harmless."""
        flows = self._flows - (self.retyped - self.sent_as_html)
        for rule, flow in self._pending_rules:
            calls = self._plain_calls[flow.spot.path, flow.spot.function]
            if not any(is_named(name, rule.unless_calls) for name in calls):
                flows.add(flow)
        return sorted(flows)
