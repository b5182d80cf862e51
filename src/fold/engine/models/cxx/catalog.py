"""The standard containers: how each keeps its elements, and which model stands for it."""

from typing import Final, NamedTuple

# The families, which decide what an operation invalidates.
ARRAY: Final = "array"
DEQUE: Final = "deque"
NODES: Final = "nodes"
HASHED: Final = "hashed"

# The models of `containers.py`.
SEQUENCE: Final = "sequence"
TEXT: Final = "text"
MAP: Final = "map"
ADAPTER: Final = "adapter"

CONTAINER: Final = "container"  # the family of the storage of elements
STRING: Final = "std::basic_string"
VIEW: Final = "std::basic_string_view"
VIEWS: Final = (VIEW, "std::span")
FUNCTION: Final = "std::function"


class Container(NamedTuple):
    family: str
    model: str = ""  # without one, its methods are unknown code


CONTAINERS: Final = {
    "std::vector": Container(ARRAY, SEQUENCE),
    "std::basic_string": Container(ARRAY, TEXT),
    "std::deque": Container(DEQUE, SEQUENCE),
    "std::stack": Container(DEQUE, ADAPTER),
    "std::queue": Container(DEQUE, ADAPTER),
    "std::priority_queue": Container(ARRAY, ADAPTER),
    "std::list": Container(NODES, SEQUENCE),
    "std::forward_list": Container(NODES),
    "std::map": Container(NODES, MAP),
    "std::multimap": Container(NODES),
    "std::set": Container(NODES),
    "std::multiset": Container(NODES),
    "std::unordered_map": Container(HASHED, MAP),
    "std::unordered_multimap": Container(HASHED),
    "std::unordered_set": Container(HASHED),
    "std::unordered_multiset": Container(HASHED),
}


def family(class_name: str) -> str:
    """The family of a container, or nothing for any other class."""
    found = CONTAINERS.get(class_name)
    return "" if found is None else found.family


def modelled_as(model: str) -> str:
    """The names of the classes that have this model, as `rows` takes them."""
    return " ".join([name for name, it in CONTAINERS.items() if it.model == model])
