"""Runs the rules over one function."""

from collections.abc import Callable, Iterator
from typing import Final

from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips import (
    captures,
    conditions,
    dropped,
    flow,
    locking,
    misuses,
    numbers,
    owners,
    repeats,
    sizes,
    unchecked,
    views,
)
from fold.frontends.clang.slips.tree import Faults, Tree
from fold.frontends.clang.texts import Texts
from fold.ir.outline import Slip

Rule = Callable[[Tree], Faults]

# These hold whatever a template's arguments are, so its instances are judged by them too.
_BY_FORM: Final[tuple[Rule, ...]] = (
    repeats.repeated_tests,
    repeats.same_operands,
    repeats.repeated_stores,
    repeats.unchanged_members,
    conditions.assignments,
    flow.missing_breaks,
    flow.endless_loops,
    sizes.misplaced_terminators,
    locking.single_waits,
)
_BY_FORM_IN_CXX: Final[tuple[Rule, ...]] = (
    captures.kept_closures,
    conditions.always_unequal,
    conditions.loose_orders,
    dropped.library_results,
    dropped.unnamed_objects,
    locking.private_mutexes,
    misuses.ranges,
    misuses.thrown_pointers,
    owners.adopted_twice,
    owners.deleted_too,
    owners.destroyed_by_name,
    owners.second_owners,
    sizes.never_sized,
    sizes.only_reserved,
    sizes.strings_without_terminator,
    unchecked.late_tests,
    unchecked.unasked_results,
    views.assigned_views,
    views.held_views,
    views.stored_views,
)
_BY_TYPE: Final[tuple[Rule, ...]] = (
    conditions.misread_results,
    dropped.failures_of_files,
    dropped.without_effect,
    numbers.lost_fractions,
    numbers.never_negative,
    numbers.widened_products,
    sizes.sizes_of_pointers,
)
_BY_TYPE_IN_CXX: Final[tuple[Rule, ...]] = (
    dropped.changed_copies,
    dropped.statuses,
    dropped.unread_statuses,
    misuses.objects_as_bytes,
    misuses.texts,
    numbers.narrow_sums,
    sizes.single_elements,
    sizes.sizes_of_containers,
)


def slips_in(texts: Texts, function: Node, name: str, is_instance: bool) -> Iterator[Slip]:
    tree = Tree(texts, function)
    rules: tuple[Rule, ...] = _BY_FORM + (() if is_instance else _BY_TYPE)
    if texts.symbols.is_cxx:
        rules += _BY_FORM_IN_CXX + (() if is_instance else _BY_TYPE_IN_CXX)
    for rule in rules:
        for fault in rule(tree):
            spot = texts.spot(fault.node, name, fault.node.start)
            steps = tuple([(texts.spot(it, name), text) for it, text in fault.steps])
            yield Slip(spot, fault.kind, fault.message, steps)
