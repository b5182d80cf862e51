"""angr: explores a binary symbolically, from its start to the faulty instruction."""

from fold.confirm.binaries import BinaryTrial, check_importable


def check() -> None:
    check_importable("angr", "angr 'bitstring<5' pycparser==3.0")


def search(trial: BinaryTrial) -> None:
    trial.ask_driver("angr", {})
