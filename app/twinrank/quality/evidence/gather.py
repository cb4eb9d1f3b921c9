"""Runs every control against a deployment. None of the collection's documents is changed."""

import random
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from twinrank.client import Client
from twinrank.domain.access import Access
from twinrank.domain.collections import Collection, CollectionRequest
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import Forbidden, TwinrankError, Unauthenticated
from twinrank.domain.evidence import EvidenceReport, Expectation
from twinrank.domain.filters import parse_filter
from twinrank.domain.keys import KeyRequest
from twinrank.domain.search import Audience, SearchRequest
from twinrank.engine.facts import meets
from twinrank.quality.evidence import rules
from twinrank.quality.evidence.probes import CheckLog, Prober
from twinrank.text.markup import plain_text

_OPENING_CHARACTERS = 2000

_MEMBER = "evidence:member"
_AS_MEMBER = Audience(principals=[_MEMBER])
_REVOCATIONS = Access(allow=[]), Access(deny=[_MEMBER]), Access(require=["evidence:absent"])


def gather(
    client: Client,
    name: str,
    expectations: Sequence[Expectation],
    sample: int,
    seed: int,
    report: Callable[[float], None],
) -> EvidenceReport:
    started_at, rng, checks = datetime.now(UTC), random.Random(seed), CheckLog()
    collection = client.collection(name)
    documents = {
        each.id: each.model_copy(update={"text": each.text.strip()[:_OPENING_CHARACTERS]})
        for each in client.documents(name)
    }
    prober = Prober(client, name, {key: each.access for key, each in documents.items()}, checks)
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
        _check(expectation, documents, prober, checks)
    scratch_searches = prove_changes_hold(client, collection, checks)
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
        controls=checks.controls(),
    )


def _has_words(document: Document) -> bool:
    return bool(document.text) and any(map(str.isalnum, document.title + plain_text(document.text)))


def _check(
    expectation: Expectation, documents: Mapping[str, Document], prober: Prober, checks: CheckLog
) -> None:
    control = f"expectation: {expectation.name}"
    checks.declare(control, "The operator's own expectation holds in every mode and fusion.")

    def picked(which: list[str] | dict[str, Any]) -> list[Document]:
        if isinstance(which, dict):
            condition = parse_filter(which)
            which = [key for key, each in documents.items() if meets(each, condition)]
            checks.record(control, bool(which), "its filter picks no document, so it tests nothing")
        for key in which:
            checks.record(control, key in documents, f"the collection has no document {key}")
        return [documents[key] for key in which if key in documents]

    for document in picked(expectation.sees):
        prober.expect_found(document, expectation, control)
    for document in picked(expectation.never_sees):
        prober.expect_hidden(document, expectation, control)


def prove_changes_hold(client: Client, like: Collection, checks: CheckLog) -> int:
    """Test the controls that need writes, in a temporary collection. Returns the search count."""
    name = f"evidence-{uuid.uuid4().hex[:12]}"
    request = CollectionRequest(
        language=like.language, embedding_model=like.embedding_model, profile=like.profile
    )
    try:
        client.create_collection(name, request)
    except Forbidden:
        for control in ("keys", "revocation", "deletion"):
            checks.record(control, False, "not tested: it needs an admin key for all collections")
        return 0
    try:
        prober = Prober(client, name, {}, checks)
        secret = Document(id="secret", text="Override code heron", access=Access(allow=[_MEMBER]))
        client.upsert(name, [Document(id="open", text="Override requests go to support"), secret])
        _prove_keys(client, name, checks)
        for revocation in _REVOCATIONS:
            client.upsert(name, [secret])
            prober.expect_found(secret, _AS_MEMBER, "no false comfort")
            client.patch_document(name, secret.id, DocumentPatch(access=revocation))
            prober.expect_hidden(secret, _AS_MEMBER, "revocation")
        client.upsert(name, [secret])
        prober.expect_found(secret, _AS_MEMBER, "no false comfort")
        client.delete_document(name, secret.id)
        prober.expect_hidden(secret, _AS_MEMBER, "deletion")
        return prober.searches
    finally:
        client.delete_collection(name)


def _prove_keys(client: Client, collection: str, checks: CheckLog) -> None:
    def refused(error: type[TwinrankError], what: str, attempt: Callable[[], object]) -> None:
        try:
            attempt()
        except error:
            checks.record("keys", True, "")
        else:
            checks.record("keys", False, f"a search key could {what}")

    key = client.create_key(
        KeyRequest(
            name="evidence",
            role="search",
            collections=[collection],
            expires_at=datetime.now(UTC) + timedelta(minutes=10),
        )
    )
    with client.with_key(key.key) as bot:
        try:
            found = [hit.document_id for hit in bot.search(collection, "override code").results]
            checks.record(
                "keys", found == ["open"], "a search key did not get the open document alone"
            )
            as_member = SearchRequest(query="override", principals=[_MEMBER])
            explained = SearchRequest(query="override", explain=True)
            refused(Forbidden, "take on a principal", lambda: bot.search(collection, as_member))
            refused(Forbidden, "see raw scores", lambda: bot.search(collection, explained))
            refused(Forbidden, "read a document", lambda: bot.document(collection, "secret"))
            refused(Forbidden, "list documents", lambda: list(bot.documents(collection)))
        finally:
            client.revoke_key(key.id)
        refused(Unauthenticated, "search when revoked", lambda: bot.search(collection, "override"))
