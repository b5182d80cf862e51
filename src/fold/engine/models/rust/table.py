"""Every model that the Rust frontend may name."""

from typing import Final

from fold.engine.models.call import CallModel
from fold.engine.models.rust import checks, foreign, ownership, text, values
from fold.ir.rust import MODEL_PREFIX

MODELS: Final[dict[str, CallModel]] = {
    MODEL_PREFIX + name: model
    for group in (values.MODELS, checks.MODELS, ownership.MODELS, text.MODELS, foreign.MODELS)
    for name, model in group.items()
}
