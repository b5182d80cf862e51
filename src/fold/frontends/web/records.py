"""Input that is stored: which calls read a record of a database, and which write its fields.

What is read counts as input only if some route writes input to that field; see `Injection`.
"""

import re
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web.context import Context
from fold.frontends.web.flow_log import FlowLog
from fold.frontends.web.library import Arguments, merged_tables
from fold.frontends.web.values import CLEAN, Value, stored_input
from fold.ir.web import ANY_FIELD, ROW, Node, dotted

# As the source spells them: models are often made at run time, and so have no other name.
_MODEL: Final = re.compile(
    r"(?:^|\.)(?:prisma\.(\w+)|(\w+?)_?[cC]ol(?:lection)?|([A-Z]\w*)|(\w+)(?=\.objects\.))"
    r"\.(?:objects\.|query\.)?(?:\w+\(\)\.)*(\w+)$"
)
_READS: Final = re.compile(
    r"find(?:One|All|By\w+|Many|First\w*|Unique\w*|AndCountAll|_one)?|get_or_404|first_or_404"
)
_MANAGER_READS: Final = re.compile(r"get|all|filter|filter_by|exclude|first|last|order_by|one")
_WRITES: Final = re.compile(
    r"(?:create|insert|update)(?:One|Many|_one|_many)?|upsert|(?:get|update)_or_create"
    r"|find\w+AndUpdate"
)
_TAKES_MODEL: Final = re.compile(r"get_(?:object|list)_or_404|.*(?:session|db)\.(?:query|get)")
_WRAPPERS: Final = frozenset({"data", "defaults", "create", "update", "$set"})
_FILTERS: Final = frozenset({"where", "select", "include"})
_RUNS_SQL: Final = re.compile(r"execute\w*|query|run|all|get|each|fetch\w*")
_SELECT: Final = re.compile(r"(?is)\s*select\s(.*?)\sfrom\s+\W?(\w+)")
_INSERT: Final = re.compile(
    r"(?is)\s*insert\s.*?into\s+\W?(\w+)\W?\s*(?:\(([^)]*)\))?\s*values(.*)"
)
_UPDATE: Final = re.compile(r"(?is)\s*update\s+\W?(\w+)\W?\s+set\s(.*?)(?:\swhere\s.*)?$")
_PLACEHOLDER: Final = re.compile(r"\?|%s|\$\d|\0")


def model_named(name: str) -> str:
    """The same for a class, its table and its collection."""
    return name.lower().replace("_", "").removesuffix("model").removesuffix("s")


def unsaved(made: Value, name: str, arguments: Arguments) -> Value:
    """What a constructor out of sight makes, which is a record if it is then saved."""
    named = Value(fields=dict(arguments.named.items()))
    given = [it for it in arguments.positional[:1] if it.is_data]
    return replace(made, model=model_named(name), unsaved=merged_tables([*given, named]))


def _repository_of(call: Node) -> str:
    """TypeORM names the model in an argument: `source.getRepository(Note).find()`."""
    while call.kind in ("call", "member"):
        if call.kind == "call" and call.parts[0].text == "getRepository" and call.parts[1:]:
            return model_named(call.parts[1].text)
        call = call.parts[0]
    return ""


@final
class Records:
    def __init__(self, context: Context, log: FlowLog) -> None:
        self._context = context
        self._log = log

    def call(self, node: Node, holder: Value, arguments: Arguments) -> Value | None:
        """The records that a call out of sight gives, if it reads or makes any."""
        written = dotted(node.parts[0])
        method = written.rpartition(".")[2]
        if _RUNS_SQL.fullmatch(method) and (rows := self._statement(node, arguments)):
            return rows
        if method in ("save", "add"):
            record = holder if method == "save" else arguments.at(0)
            self._write(record.model, merged_tables([record.unsaved or CLEAN, record]), node)
        found = _MODEL.search(written)
        model = model_named(next(filter(None, found.groups()))) if found else holder.model
        model = _repository_of(node) or model
        if model and _WRITES.fullmatch(method):
            is_filtered = method.startswith(("update", "find")) and len(arguments.positional) > 1
            is_filtered &= "where" not in (arguments.at(1).fields or ())
            named = Value(fields=dict(arguments.named.items()))
            self._write(model, merged_tables([arguments.at(is_filtered), named]), node)
        has_manager = ".objects." in written or ".query." in written
        if found and (
            _READS.fullmatch(method) or (has_manager and _MANAGER_READS.fullmatch(method))
        ):
            return self._read(model, node)
        first = node.parts[1].text if len(node.parts) > 1 else ""
        if _TAKES_MODEL.fullmatch(written) and first[:1].isupper():
            return self._read(model_named(first), node)
        return None

    def _read(self, model: str, node: Node, *fields: str) -> Value:
        found = stored_input(model, self._context.spot(node), *fields)
        return replace(found, model=model)

    def _statement(self, node: Node, arguments: Arguments) -> Value | None:
        text = arguments.at(0)
        if select := _SELECT.match(text.text):
            return self._read(model_named(select[2]), node, ROW)
        if insert := _INSERT.match(text.text):
            table, slots = insert[1], insert[3].split(",")
            columns = re.findall(r"\w+", insert[2] or "") or [ANY_FIELD] * len(slots)
        elif update := _UPDATE.match(text.text):
            table, slots = update[1], update[2].split(",")
            columns = ["".join(re.findall(r"\w+", it)[:1]) for it in slots]
        else:
            return None
        given = iter(arguments.at(1).items or arguments.positional[1:])
        for column, slot in zip(columns, slots, strict=False):
            if mark := _PLACEHOLDER.search(slot):
                value = text if mark[0] == "\0" else next(given, CLEAN)
                self._log.store(model_named(table), column, value, node)
        return None

    def _write(self, model: str, table: Value, node: Node) -> None:
        if not model:
            return
        self._log.store(model, ANY_FIELD, Value(taints=table.taints), node)
        for key, value in table.fields_by_name.items():
            if key in _WRAPPERS and value.is_data:
                self._write(model, value, node)
            elif key not in _FILTERS:
                self._log.store(model, key, value, node)
