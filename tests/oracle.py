"""The contract for filters and access, in plain Python that shares no code with the product."""

import operator
import re
from datetime import UTC, datetime

COMPARE = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
SUBSTRING = {"$contains": operator.contains, "$prefix": str.startswith, "$suffix": str.endswith}


def may_see(access, principals):
    held = set(principals)
    allow, require, deny = access.get("allow"), access.get("require", []), access.get("deny", [])
    if allow is None and not require and not deny:
        return True
    allowed = allow is None or bool(held & set(allow))
    return bool(held) and allowed and set(require) <= held and not held & set(deny)


def matches(document, source):
    def holds(key, value):
        if key == "$and":
            return all(matches(document, part) for part in value)
        if key == "$or":
            return any(matches(document, part) for part in value)
        if key == "$not":
            return not matches(document, value)
        values = [document["id"]] if key == "$document_id" else reach(document["metadata"], key)
        tests = value if isinstance(value, dict) else {"$eq": value}
        return all(passes(values, *test) for test in tests.items())

    return all(holds(*entry) for entry in source.items())


def reach(metadata, path):
    found = []
    for key, value in metadata.items():
        if key == path:
            found += value if isinstance(value, list) else [value]
        elif path.startswith(f"{key}.") and isinstance(value, dict):
            found += reach(value, path.removeprefix(f"{key}."))
    return [value for value in found if value is not None]


def typed(value):
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
        moment = datetime.fromisoformat(value)
        return "instant", moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return "number" if type(value) in (int, float) else type(value), value


def passes(values, name, operand):
    def equal(wanted):
        return not values if wanted is None else typed(wanted) in map(typed, values)

    if name in COMPARE:
        kind, bound = typed(operand)
        return any(k == kind and COMPARE[name](v, bound) for k, v in map(typed, values))
    if name in SUBSTRING:
        return any(isinstance(v, str) and SUBSTRING[name](v, operand) for v in values)
    return {
        "$eq": lambda: equal(operand),
        "$ne": lambda: not equal(operand),
        "$in": lambda: any(map(equal, operand)),
        "$nin": lambda: not any(map(equal, operand)),
        "$all": lambda: bool(operand) and all(map(equal, operand)),
        "$exists": lambda: bool(values) == operand,
    }[name]()
