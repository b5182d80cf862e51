"""Lifts a whole binary into one unit, callees before their callers."""

import time
from collections import defaultdict
from typing import Final, final

from fold.frontends.binary.architectures import Architecture
from fold.frontends.binary.calls import EVERYTHING
from fold.frontends.binary.code import CallSite, Code
from fold.frontends.binary.debug_info import DebugInfo
from fold.frontends.binary.expressions import function_symbol, segment_symbol
from fold.frontends.binary.flow import Unliftable
from fold.frontends.binary.image import Image
from fold.frontends.binary.lifted import Convention, Lifted, Signature
from fold.frontends.binary.lifter import Lifter, Surroundings
from fold.frontends.binary.lowering import Lowering
from fold.frontends.binary.pcode import Decoder
from fold.frontends.binary.prototypes import DIVISION_HELPERS, STACK_PROBES, prototype_of
from fold.frontends.binary.source_types import NOTHING, POINTER, VOID, Type
from fold.frontends.binary.spelling import Spelling
from fold.ir import instructions as ir
from fold.ir.program import Declaration, Function, Global, Unit
from fold.model.profile import Profile

_DEEPEST_CALLS: Final = 200
_MOST_ROUNDS: Final = 4
_STUB_SECTIONS: Final = ("plt", "stub")
_STARTS_MAIN: Final = "__libc_start_main"


def lift(image: Image, architecture: Architecture, debug: DebugInfo, profile: Profile) -> Code:
    return Extraction(image, architecture, debug, profile).run()


@final
class Extraction:
    def __init__(
        self, image: Image, architecture: Architecture, debug: DebugInfo, profile: Profile
    ) -> None:
        self._image = image
        self._debug = debug
        self._profile = profile
        self._decoder = Decoder(image, architecture)
        self._around = Surroundings(
            self._decoder,
            Convention(self._decoder),
            self.signature_of,
            self._returns,
            lambda address: address in image.functions or self._is_stub(address),
            self._is_stub,
            debug.imports,
        )
        stubs = [s for s in image.sections if any(w in s.name for w in _STUB_SECTIONS)]
        self._stubs = [(it.start, it.start + it.size) for it in stubs]
        self._functions: dict[int, Function] = {}
        self._absorbed: set[int] = set()
        self._goes_on: dict[str | int, set[bool]] = defaultdict(set)  # after the calls of imports
        self._tables: dict[str, Global] = {}
        self._pending: list[int] = []
        self._assumed: dict[int, Signature] = {}  # of the functions that are being lifted
        self._recursive: set[int] = set()
        self._lowering_seconds = 0.0
        wide = 2 if image.format == "PE" else 4
        self._code = Code(Unit(image.path, "", f"p{8 * image.word}", wide))
        self._signatures: dict[int, Signature | None] = {}

    def run(self) -> Code:
        image, started = self._image, time.process_time()
        for address, name in self._debug.names.items():
            image.add_function(address, name)
        # Cold parts lie before their functions, which must come first to claim them.
        self._pending = sorted(image.functions) + (
            [image.entry] if image.is_code(image.entry) else []
        )
        self._drain()
        self._pending = sorted(a for a in image.code_pointers if self._is_unclaimed(a))
        self._drain()
        unit = self._code.unit
        unit.functions = [self._functions[address] for address in sorted(self._functions)]
        self._declare(unit)
        spent = time.process_time() - started
        self._profile.charge("pcode", spent - self._lowering_seconds)
        self._profile.charge("ir", self._lowering_seconds)
        self._profile.count("instructions", self._decoder.count)
        return self._code

    def _drain(self) -> None:
        while self._pending:
            address = self._pending.pop()
            if address not in self._absorbed:
                self.signature_of(address)
                self._decoder.forget()

    def _is_stub(self, address: int) -> bool:
        return bool([start for start, end in self._stubs if start <= address < end])

    def _is_unclaimed(self, address: int) -> bool:
        """A pointer into a known function is a label, as in a table of jumps."""
        image = self._image
        return (
            address not in self._signatures
            and image.is_code(address)
            and not any(start < address < end for start, end in image.function_ends.items())
        )

    def _returns(self, address: int) -> bool:
        signature = self.signature_of(address) if self._image.is_code(address) else None
        if signature is not None and isinstance(signature.stands_for, str) and signature.stands_for:
            prototype = prototype_of(signature.stands_for)
            declared = self._debug.imports.get(signature.stands_for)
            return prototype.result != "!" if prototype else declared is None or declared.returns
        return signature is None or signature.returns

    def signature_of(self, address: int) -> Signature | None:
        """None within a cycle of calls, and for a function that cannot be lifted."""
        if address == next(reversed(self._assumed), None):
            self._recursive.add(address)
            return self._assumed[address]
        if address in self._signatures:
            return self._signatures[address]
        if len(self._assumed) > _DEEPEST_CALLS:
            self._pending.append(address)
            return None
        self._signatures[address] = self._modelled(address)
        if self._signatures[address] is None:
            try:
                self._signatures[address] = self._lift(address)
            except Unliftable as error:
                self._code.skipped[address] = str(error)
            except Exception as error:  # shown to the user; the other functions are still lifted
                self._code.skipped[address] = f"internal error: {type(error).__name__}: {error}"
            finally:
                self._assumed.pop(address, None)
        return self._signatures[address]

    def _modelled(self, address: int) -> Signature | None:
        """A C library that was linked in is known better by its models than by its code."""
        image = self._image
        name = image.functions.get(address, "")
        is_library = image.is_static and prototype_of(name) is not None
        if is_library or name in DIVISION_HELPERS or name in STACK_PROBES:
            return Signature(stands_for=name)
        return None

    def _lift(self, address: int) -> Signature:
        image = self._image
        if not self._is_stub(address):
            image.add_function(address)
        # What a function that calls itself takes is found by starting from nothing.
        assumed = Signature(result=f"u{8 * image.word}", clobbers=frozenset({EVERYTHING}))
        for _ in range(_MOST_ROUNDS):
            self._assumed[address] = assumed
            self._recursive.discard(address)
            signature = self._lift_once(address)
            if address not in self._recursive or signature[:2] == assumed[:2]:
                break
            assumed = signature._replace(clobbers=assumed.clobbers, returns=True)
        return signature

    def _lift_once(self, address: int) -> Signature:
        image = self._image
        lifter = Lifter(self._around, address, self._debug.locals.get(address))
        lifted = lifter.lift()
        if lifted.signature.stands_for:
            return lifted.signature
        self._absorbed |= lifter.absorbed
        for callee, goes_on in lifter.call_sites:
            if signature := self._signatures.get(callee):
                self._goes_on[signature.stands_for].add(goes_on)
        self._note_references(lifted)
        started = time.process_time()
        spelling = Spelling(lifted, self._debug, image)
        lowering = Lowering(lifted, image, self._around.convention, spelling)
        symbol, is_internal = function_symbol(image, address), address not in image.exported
        name = image.name_of(address)
        if address in self._debug.locals:
            name = name.partition(".")[0]  # of a clone, such as `parse.isra.0`
            self._code.typed.add(address - image.slide)
            self._code.unit.declarations[symbol] = _declaration(name, lowering.declared)
        self._functions[address] = Function(
            symbol,
            name,
            image.path,
            address - image.slide,
            is_internal,
            lowering.body(),
        )
        self._code.branches |= lowering.branches
        self._tables |= {it.symbol: it for it in lowering.code.tables}
        self._lowering_seconds += time.process_time() - started
        if lifted.is_unoptimized:
            self._code.unoptimized.add(address - image.slide)
        if lifted.has_protector:
            self._code.protected.add(address - image.slide)
        return lowering.signature()

    def _note_references(self, lifted: Lifted) -> None:
        image = self._image
        for value in lifted.live:
            if value.op == "call" and value.detail.imported_as:
                name, operands = value.detail.imported_as, [a.real() for a in value.arguments]
                literals = [image.literal(a.detail) if a.op == "const" else None for a in operands]
                site = CallSite(
                    lifted.entry - image.slide, value.at - image.slide, name, tuple(literals)
                )
                self._code.calls.append(site)
                if name == _STARTS_MAIN and operands[0].op == "const":
                    image.main = image.main or operands[0].detail
            if value.op in ("call", "store"):
                for operand in value.arguments:
                    if operand.op == "const" and self._is_unclaimed(operand.detail):
                        image.add_function(operand.detail)
                        self._pending.append(operand.detail)

    def _declare(self, unit: Unit) -> None:
        image = self._image
        own = {function.symbol for function in unit.functions}
        constants = [value for function in unit.functions for value in function.body.constants]
        for name in sorted({v.symbol for v in constants if type(v) is ir.FunctionAddress} - own):
            prototype, declared = prototype_of(name), self._debug.imports.get(name)
            if declared is not None and prototype is None:
                known = _declaration(name, [it.type for it in declared.type.members])
                known.no_return, known.system = not declared.returns, declared.is_system
                unit.declarations[name] = known
                continue
            access = (
                "".join(
                    {"p": "w", "c": "r", "s": "r"}.get(x, "-")
                    for x in prototype.parameters.rstrip("fg.")
                )
                if prototype
                else ""
            )
            is_final = prototype.result == "!" if prototype else self._goes_on[name] == {False}
            unit.declarations[name] = Declaration(
                name, access, is_final, True, prototype is not None
            )
        for segment in image.segments:
            # The loader and unseen code write data too, so none of it counts as constant.
            is_writable = segment.is_writable
            symbol = segment_symbol(image, segment)
            data = Global(symbol, "static data", segment.size, True, not is_writable, True)
            data.texts, data.volatile = [(0, segment.data)], is_writable
            unit.globals.append(data)
        unit.globals += self._tables.values()
        for name in sorted(image.imported_data):
            unit.globals.append(Global(name, name, 0, False, False))


def _declaration(name: str, parameters: list[Type]) -> Declaration:
    """A parameter that DWARF says nothing of may be a pointer."""
    found = Declaration(name, no_throw=True)
    for it in parameters:
        is_pointer = it.kind == POINTER
        found.access += "r" if it.is_read_only else "w" if is_pointer or it is NOTHING else "-"
        number = it.target.scalar if it.target.scalar[:1] in ("i", "u") else ""
        found.targets.append(("void" if it.target.kind == VOID else number) if is_pointer else "")
    return found
