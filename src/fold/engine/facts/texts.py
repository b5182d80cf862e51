"""The strings that come from outside a library, and whose length nobody has tested yet."""

from collections.abc import Set
from typing import final

from fold.engine.facts.buffers import limit_of
from fold.engine.facts.evidence import TextEvidence
from fold.engine.facts.values import PARAMETER, Values, parameter_slot
from fold.ir.cfg import closure


@final
class Texts:
    def __init__(self, seen: TextEvidence) -> None:
        self._seen = seen

    def scan(self, values: Values) -> None:
        function, parameters = values.function, values.function.body.parameters
        texts = [
            values.parameters[index].slot
            for index, it in enumerate(parameters)
            if it.element == 1 and limit_of(parameters, index) is None
        ]
        if texts and not function.internal:
            self._seen.public[function.symbol] = texts[:]
        for result in values.results if texts else ():
            call = result.call
            assert call is not None
            given = [(at, it.base) for at, it in enumerate(call.arguments)]
            for index, text in ((at, it) for at, it in given if it.kind == PARAMETER):
                if call.has_body and text.slot in texts:
                    self._seen.passed[text.slot].add(parameter_slot(call.symbol, index))
                # A number that is made of it and then tested may be its length, or a verdict.
                if result.tests and result.type[:1] != "p" and text.slot in texts:
                    texts.remove(text.slot)

    def untested(self, called: Set[str]) -> set[str]:
        public = [
            it for name, slots in self._seen.public.items() if name not in called for it in slots
        ]
        return closure(public, self._seen.passed)
