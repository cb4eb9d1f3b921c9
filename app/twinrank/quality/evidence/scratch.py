"""The controls that need writes. They run on a collection and a key made for the purpose."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from twinrank.client import Client
from twinrank.domain.access import Access
from twinrank.domain.collections import Collection, CollectionRequest
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import Forbidden, TwinrankError, Unauthenticated
from twinrank.domain.keys import KeyRequest
from twinrank.domain.search import Audience, SearchRequest
from twinrank.quality.evidence.ledger import Ledger
from twinrank.quality.evidence.probes import Prober

_MEMBER = "evidence:member"
_AS_MEMBER = Audience(principals=[_MEMBER])
_REVOCATIONS = Access(allow=[]), Access(deny=[_MEMBER]), Access(require=["evidence:absent"])


def prove_changes_hold(client: Client, like: Collection, ledger: Ledger) -> int:
    """Returns the number of searches made."""
    name = f"evidence-{uuid.uuid4().hex[:12]}"
    request = CollectionRequest(
        language=like.language, embedding_model=like.embedding_model, profile=like.profile
    )
    try:
        client.create_collection(name, request)
    except Forbidden:
        for control in ("keys", "revocation", "deletion"):
            ledger.check(control, False, "not tested: it needs an admin key for all collections")
        return 0
    try:
        prober = Prober(client, name, {}, ledger)
        secret = Document(id="secret", text="Override code heron", access=Access(allow=[_MEMBER]))
        client.upsert(name, [Document(id="open", text="Override requests go to support"), secret])
        _prove_keys(client, name, ledger)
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


def _prove_keys(client: Client, collection: str, ledger: Ledger) -> None:
    def refused(error: type[TwinrankError], what: str, attempt: Callable[[], object]) -> None:
        try:
            attempt()
        except error:
            ledger.check("keys", True, "")
        else:
            ledger.check("keys", False, f"a search key could {what}")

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
            ledger.check(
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
