import pytest

from tests.support import doc, ok


@pytest.fixture(scope="module")
def kb(site):
    rule = {"allow": ["staff"], "require": ["vpn"], "deny": ["temp"]}
    return site.collection(
        *(
            doc(f"near{n}", f"Reset your password from the sign-in page, step {n}")
            for n in range(8)
        ),
        doc("weak", "A password is mentioned in this note on gardening", {"plan": "pro", "n": 1}),
        doc("far", "Tulips flower in spring"),
        doc("ruled", "Reset my password", access=rule),
    )


@pytest.mark.parametrize(
    ("document", "fields", "cause", "named"),
    [
        ("absent", {}, "not_in_corpus", "no document"),
        ("ruled", {"principals": ["staff", "vpn"]}, "returned", "result 1"),
        ("ruled", {"principals": ["staff", "vpn", "temp"]}, "access", "deny rule names temp"),
        ("ruled", {"principals": ["staff"]}, "access", "needs vpn"),
        ("ruled", {"principals": ["vpn"]}, "access", "only staff"),
        ("weak", {"filter": {"n": 1, "$and": [{"plan": "free"}]}}, "filter", '{"plan": "free"}'),
        ("far", {"overrides": {"retrieval": {"depth": 9}}}, "missed_by_both", "best 9"),
        ("weak", {"overrides": {"rerank": {"depth": 5}}}, "lost_in_fusion", "at 9"),
        ("weak", {}, "lost_in_rerank", "at 9"),
        ("weak", {"limit": 10, "min_score": 0.99}, "not_selected", "min_score"),
    ],
)
def test_it_names_what_decided(kb, document, fields, cause, named):
    request = {"query": "reset my password", "document_id": document, **fields}
    diagnosis = ok(kb.http.post(f"{kb.path}/why", json=request))
    assert diagnosis["cause"] == cause
    assert named in diagnosis["detail"]


def test_from_the_command_line(kb, cli):
    assert cli("search", "reset", "-c", kb.name, "--why", "ruled").out.startswith("access: ")
