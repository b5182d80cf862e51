"""How much of a binary's own code could be reused against it."""

from collections import Counter
from typing import Final

from fold.frontends.binary.architectures import Architecture
from fold.frontends.binary.gadgets import Gadget, find_gadgets, first_call
from fold.frontends.binary.image import Image
from fold.frontends.binary.plans import plan
from fold.model.exposure import DEFAULT_DEPTH, Exposure, GadgetEntry, Plan, PlanStep

_ARGUMENTS: Final = 3


def assess(
    image: Image, architecture: Architecture, with_plan: bool, depth: int = DEFAULT_DEPTH
) -> Exposure:
    entries: dict[str, GadgetEntry] = {}
    distinct = []
    for gadget in find_gadgets(image, architecture, depth):
        if gadget.text not in entries:
            entries[gadget.text] = GadgetEntry(gadget.text, gadget.effect.kind, gadget.ending, [])
            distinct.append(gadget)
        entries[gadget.text].addresses.append(gadget.address)
    listed = list(entries.values())
    return Exposure(
        path=image.path,
        format=image.format,
        architecture=image.machine,
        depth=depth,
        total=sum(len(entry.addresses) for entry in listed),
        unique=len(listed),
        endings=dict(Counter(entry.ending for entry in listed).most_common()),
        classes=dict(Counter(entry.kind for entry in listed).most_common()),
        mitigations=image.mitigations,
        plan=_plan(image, architecture, distinct) if with_plan else None,
        gadgets=listed,
    )


def _plan(image: Image, architecture: Architecture, gadgets: list[Gadget]) -> Plan:
    wanted = architecture.arguments.lower().split()[:_ARGUMENTS]
    chain, call = plan(gadgets, wanted), first_call(image)
    if chain is None:
        missing = [name for name in wanted if plan(gadgets, [name]) is None]
        reason = f"no chain sets {', '.join(missing)}" if missing else "they clobber each other"
        return Plan(False, wanted, [], reason)
    if call is None:
        return Plan(False, wanted, [], "no call was found to end at")
    steps = [
        PlanStep(
            g.address,
            g.text,
            dict(g.effect.changes),
            g.effect.stack_move or 0,
            g.effect.continues_at,
        )
        for g in (*chain, call)
    ]
    return Plan(True, wanted, steps)
