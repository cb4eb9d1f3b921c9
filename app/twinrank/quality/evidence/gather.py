"""Runs every control against a deployment. None of the collection's documents is changed."""

import random
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from twinrank.client import Client
from twinrank.domain.documents import Document
from twinrank.domain.evidence import EvidenceReport, Expectation
from twinrank.domain.filters import parse_filter
from twinrank.domain.search import Audience
from twinrank.engine.facts import meets
from twinrank.quality.evidence import rules
from twinrank.quality.evidence.ledger import Ledger
from twinrank.quality.evidence.probes import Prober
from twinrank.quality.evidence.scratch import prove_changes_hold
from twinrank.text.markup import plain_text

_OPENING_CHARACTERS = 2000


def gather(
    client: Client,
    name: str,
    expectations: Sequence[Expectation],
    sample: int,
    seed: int,
    report: Callable[[float], None],
) -> EvidenceReport:
    started_at, rng, ledger = datetime.now(UTC), random.Random(seed), Ledger()
    collection = client.collection(name)
    documents = {
        each.id: each.model_copy(update={"text": each.text.strip()[:_OPENING_CHARACTERS]})
        for each in client.documents(name)
    }
    prober = Prober(client, name, {key: each.access for key, each in documents.items()}, ledger)
    restricted = [
        (each, each.access)
        for each in documents.values()
        if each.access and not rules.may_see(each.access, ()) and _has_words(each)
    ]
    chosen = rng.sample(restricted, min(sample, len(restricted)))
    insiders = sorted(set(filter(None, (rules.insider(access, rng) for _, access in restricted))))
    used = set()
    for done, (document, access) in enumerate(chosen):
        report(done / len(chosen))
        # The permitted search goes first, so that a cache shared between users would be full.
        if insider := rules.insider(access, rng):
            used.add(insider)
            prober.expect_found(document, Audience(principals=list(insider)), "no false comfort")
        for outsider in rules.outsiders(access, insiders, rng):
            used.add(outsider)
            prober.expect_hidden(document, Audience(principals=list(outsider)), "no leak")
    for expectation in expectations:
        _check(expectation, documents, prober, ledger)
    scratch_searches = prove_changes_hold(client, collection, ledger)
    return EvidenceReport(
        collection=name,
        started_at=started_at,
        server_version=client.server_version(),
        profile=client.search(name, "profile").profile,
        seed=seed,
        counts={
            "documents": len(documents),
            "restricted documents": len(restricted),
            "restricted documents probed": len(chosen),
            "principal sets": len(used),
            "searches": prober.searches + scratch_searches,
        },
        controls=ledger.controls(),
    )


def _has_words(document: Document) -> bool:
    return bool(document.text) and any(map(str.isalnum, document.title + plain_text(document.text)))


def _check(
    expectation: Expectation, documents: Mapping[str, Document], prober: Prober, ledger: Ledger
) -> None:
    control = f"expectation: {expectation.name}"
    ledger.declare(control, "The operator's own expectation holds in every mode and fusion.")

    def picked(which: list[str] | dict[str, Any]) -> list[Document]:
        if isinstance(which, dict):
            condition = parse_filter(which)
            which = [key for key, each in documents.items() if meets(each, condition)]
            ledger.check(control, bool(which), "its filter picks no document, so it tests nothing")
        for key in which:
            ledger.check(control, key in documents, f"the collection has no document {key}")
        return [documents[key] for key in which if key in documents]

    for document in picked(expectation.sees):
        prober.expect_found(document, expectation, control)
    for document in picked(expectation.never_sees):
        prober.expect_hidden(document, expectation, control)
