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


def test_english_models_do_not_lower_other_languages(site):
    others = (doc(f"x{n}", f"نص عام رقم {n} عن الطقس والرياضة", language="ar") for n in range(9))
    kb = site.collection(doc("ar", TEXTS["ar"], language="ar"), *others)
    [top, *_] = kb.search("كيف يمكن إلغاء الاشتراك", explain=True)["results"]
    assert (top["document_id"], top["explain"]["rerank"]) == ("ar", None)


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
