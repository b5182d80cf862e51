from typing import Final

from fold.detectors.base import Rule

_GAPS: Final = {
    "nx": "the stack is executable (no NX); link with `-z noexecstack`",
    "pie": "the program loads at a fixed address (no PIE); build with `-fPIE -pie`",
    "relro": "relocations stay writable (no RELRO); link with `-z relro -z now`",
    "full-relro": "the table of imports stays writable (partial RELRO); link with `-z now`",
    "stack-protector": "no function has a stack protector; build with `-fstack-protector-strong`",
    "fortify": "no library call is fortified; build with `-O2 -D_FORTIFY_SOURCE=2`",
    "dep": "data may be executed (no DEP); link with `/NXCOMPAT`",
    "aslr": "the image loads at a fixed address (no ASLR); link with `/DYNAMICBASE`",
    "high-entropy-aslr": "ASLR uses only 32-bit addresses; link with `/HIGHENTROPYVA`",
    "control-flow-guard": "indirect calls are not checked (no CFG); build with `/guard:cf`",
}
_OF_FORMAT: Final = {
    ("PE", "stack-protector"): "no function has a stack protector; build with `/GS`",
    ("Mach-O", "nx"): "the stack is executable (no NX); link without `-allow_stack_execute`",
    ("Mach-O", "pie"): "the program loads at a fixed address (no PIE); link without `-no_pie`",
}


class Hardening(Rule):
    """A binary was built without a mitigation that its platform offers.

    ELF: NX, PIE, RELRO, the stack protector and fortification. PE: DEP, ASLR, high-entropy ASLR,
    the stack protector and Control Flow Guard. Mach-O: NX, PIE, the stack protector and
    fortification. `evidence.values.mitigation` names the one that is missing.

    Not reported: fortification where no function that could be fortified is called, and what a
    stripped static program has no symbols to show. A small program may have been built with the
    stack protector and yet have no function that needs one.
    """

    name = "hardening"
    cwe = 693
    fixed_severity = "note"

    @staticmethod
    def message(container: str, mitigation: str) -> str:
        return _OF_FORMAT.get((container, mitigation)) or _GAPS[mitigation]
