from collections.abc import Iterable, Iterator

from fold.detectors.base import Remark, Rule
from fold.ir.web import TestCase


class WeakTest(Rule):
    """A new or changed test cannot fail for a fault of the code.

    It asserts nothing, compares only literals, or replaces the one function that it calls with a
    mock. Only `fold review` runs this, for pytest, unittest, Jest, Vitest, Mocha, `node:test`,
    GoogleTest, Catch2 and Rust's `#[test]`.

    Not reported: tests that call a helper which asserts, or is named as if it did, and mocks of
    anything that the test does not call itself.
    """

    name = "weak-test"
    cwe = 1164

    @staticmethod
    def remarks(tests: Iterable[TestCase]) -> Iterator[Remark]:
        for test in tests:
            if test.weakness:
                yield Remark(test.spot, f"`{test.spot.function}` {test.weakness}", "")
