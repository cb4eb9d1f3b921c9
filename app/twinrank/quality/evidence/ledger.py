"""The controls, and the tally of their checks."""

from collections import Counter, defaultdict

from twinrank.domain.evidence import Control

_FAILURES_SHOWN = 20

_STATEMENTS = {
    "no leak": "A search returns no document that its principals may not see, in any mode or "
    "fusion, even when it quotes that document.",
    "no false comfort": "The same search does find the document when its principals may see it.",
    "passage reads": "Reading a passage by id follows the same rules, and a forbidden passage "
    "looks like one that does not exist.",
    "keys": "A search key cannot read documents, see raw scores or take on other principals, and "
    "stops working when revoked.",
    "revocation": "Once access is withdrawn, the very next search and read no longer return the "
    "document.",
    "deletion": "Once a document is deleted, the very next search and read no longer return it.",
}


class Ledger:
    def __init__(self) -> None:
        self._statements = dict(_STATEMENTS)
        self._checks: Counter[str] = Counter()
        self._failures: dict[str, list[str]] = defaultdict(list)

    def declare(self, control: str, statement: str) -> None:
        self._statements[control] = statement

    def check(self, control: str, held: bool, otherwise: str) -> None:
        self._checks[control] += 1
        if not held:
            self._failures[control].append(otherwise)

    def controls(self) -> list[Control]:
        return [
            Control(
                name=name,
                statement=statement,
                checks=self._checks[name],
                failed=len(self._failures[name]),
                failures=self._failures[name][:_FAILURES_SHOWN],
            )
            for name, statement in self._statements.items()
        ]
