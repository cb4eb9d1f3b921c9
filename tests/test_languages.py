import json

import pytest

from tests.support import Collection, doc, ok

TEXTS = {
    "de": "Die Rechnungen werden am Monatsende verschickt und können im Konto abgerufen werden.",
    "es": "Las devoluciones se tramitan en cinco días laborables desde que recibimos el paquete.",
    "ru": "Чтобы сменить пароль, откройте настройки учётной записи и выберите раздел безопасности.",
    "zh": "如果您的包裹没有按时送达，请联系客服，我们会为您查询物流信息。",
    "ar": "يمكنك إلغاء الاشتراك في أي وقت من صفحة الإعدادات دون دفع رسوم إضافية.",
    "en": "Printers that jam should be switched off before the paper is pulled out.",
}
INFLECTED = {
    "de": "Rechnung",
    "es": "devolucion",
    "ru": "паролем",
    "zh": "包裹",
    "ar": "اشتراك",
    "en": "printer",
}


@pytest.mark.parametrize("declared_by", ["language", "locale", "nothing"])
def test_one_collection_stems_each_language(site, declared_by):
    def tagged(code, text):
        if declared_by == "locale":
            return doc(code, text, {"locale": f"{code.upper()}_xx"})
        return doc(code, text, language=code if declared_by == "language" else None)

    kb = site.collection(*(tagged(*each) for each in TEXTS.items()))
    for code, query in INFLECTED.items():
        assert kb.ids(query, mode="sparse") == [code]


@pytest.fixture(scope="module")
def mostly_english(site):
    """Made with no language and no model named."""
    english = {
        "returns": "Returning an item. You can send any item back within 30 days for a refund.",
        "password": "To reset your password, choose Forgot password on the sign-in page.",
        "printer": TEXTS["en"],
        "hours": "Our shops are open from nine to six, Monday to Saturday.",
    }
    others = {code: TEXTS[code] for code in ("de", "zh", "ar")}
    return site.collection(*(doc(*each) for each in (english | others).items()))


@pytest.mark.parametrize(
    ("query", "article"),
    [
        ("Wie kann ich mein Passwort zurücksetzen?", "password"),
        ("パスワードをリセットするにはどうすればよいですか", "password"),
        ("商品可以在几天内退货？", "returns"),
        ("¿A qué hora abren las tiendas?", "hours"),
        ("When are invoices sent out?", "de"),
        ("my parcel was not delivered on time, what should I do?", "zh"),
        ("كيف يمكن إلغاء الاشتراك", "ar"),
    ],
)
def test_a_question_finds_its_article_in_any_language(mostly_english, query, article):
    reply = mostly_english.search(query)
    assert (reply["results"][0]["document_id"], reply["answerable"]) == (article, True)


@pytest.mark.parametrize("query", ["Wie schlafen Pinguine im Winter?", "企鹅是怎么睡觉的？"])
def test_an_unrelated_question_in_another_language_is_escalated(demo, query):
    assert demo.search(query)["reason"] == "not_covered"


def test_the_rerank_route_knows_other_languages(site):
    request = {
        "query": "我的包裹没有送到怎么办",
        "documents": ["今天天气很好，适合去公园散步。", TEXTS["zh"]],
    }
    best, other = ok(site.http.post("/v1/rerank", json=request))["results"]
    assert (best["index"], best["relevance_score"] > 0.5 > other["relevance_score"]) == (1, True)


def test_search_goes_on_if_the_multilingual_reranker_cannot_be_had(site, tmp_path):
    kb = site.collection(doc("a", "Reset your password"), doc("b", "Opening hours"))
    missing = {"rerank": {"multilingual_model": str(tmp_path)}}
    assert kb.search("reset my password", overrides=missing)["degraded"] == []
    reply = kb.search("Wie kann ich mein Passwort zurücksetzen?", overrides=missing)
    assert (reply["degraded"], reply["results"][0]["document_id"]) == (["rerank"], "a")


def test_ingest_picks_the_model_that_suits_the_languages(site, cli, tmp_path):
    settings = site.service.settings
    for name, codes, language, model in (
        ("english", ["en"], "en", settings.embedding_model),
        ("german", ["de"], "de", settings.multilingual_model),
        ("mixed", list(TEXTS), "multi", settings.multilingual_model),
    ):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("\n".join(json.dumps(doc(code, TEXTS[code])) for code in codes))
        cli("ingest", path, "-c", name)
        described = ok(site.http.get(f"/v1/collections/{name}"))
        assert (described["language"], described["embedding_model"]) == (language, model)
    assert Collection(site, "mixed").ids("how do I change my password", mode="dense")[0] == "ru"


def test_a_word_that_its_stemmer_erases_does_not_fail_the_search(site):
    kb = site.collection(doc("el", "ίδια τιμή", language="el"), doc("blank", "?!"))
    assert kb.ids("ίδια τιμή", mode="sparse") == ["el"]
