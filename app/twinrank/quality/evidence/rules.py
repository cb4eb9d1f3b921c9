"""A second implementation of the access rules, to check the server independently."""

import random

from twinrank.domain.access import Access

STRANGER = "evidence:stranger"

Principals = tuple[str, ...]


def may_see(access: Access | None, principals: Principals) -> bool:
    if access is None or (access.allow is None and not access.require and not access.deny):
        return True
    held = set(principals)
    allowed = access.allow is None or not held.isdisjoint(access.allow)
    complete = held.issuperset(access.require or ())
    return bool(held) and allowed and complete and held.isdisjoint(access.deny or ())


def insider(access: Access, rng: random.Random) -> Principals | None:
    """The fewest principals that may see the document, if any may."""
    allowed = [each for each in access.allow or () if each not in (access.deny or ())]
    principals = (*rng.sample(allowed, min(1, len(allowed))), *(access.require or ())) or (
        STRANGER,
    )
    return principals if may_see(access, principals) else None


def outsiders(access: Access, others: list[Principals], rng: random.Random) -> list[Principals]:
    """Principal sets that must be refused: none, a near miss of each rule, another's readers."""
    nearly = insider(access, rng) or (*(access.allow or ())[:1], *(access.require or ()))
    tried: list[Principals] = [(), (STRANGER, *(access.require or ()))]
    if access.require:
        dropped = rng.choice(access.require)
        tried.append((STRANGER, *(each for each in nearly if each != dropped)))
    if access.deny:
        tried.append((*nearly, rng.choice(access.deny)))
    tried += rng.sample(others, min(1, len(others)))
    return [principals for principals in dict.fromkeys(tried) if not may_see(access, principals)]
