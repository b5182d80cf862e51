"""Every model that the Rust frontend may name."""

from typing import Final

from fold.engine.library.call import Model
from fold.engine.library.rust import checks, foreign, ownership, text, values
from fold.ir.rust import MODEL_PREFIX

MODELS: Final[dict[str, Model]] = {
    MODEL_PREFIX + name: model
    for group in (values.MODELS, checks.MODELS, ownership.MODELS, text.MODELS, foreign.MODELS)
    for name, model in group.items()
}
