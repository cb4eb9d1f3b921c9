"""What customers type meets what articles say, by keywords alone."""

import pytest

from tests.support import doc
from twinrank.text.analysis import index_terms, words

ARTICLES = {
    "en": {
        "1250": "A charge of $1,250 is the yearly plan.",
        "1520": "A charge of $1,520 is the yearly plan.",
        "swiss": "The Swiss price is CHF 12'400.",
        "thin": "The French price is 17\u202f300 euros.",
        "bare-version": "Release 14.2.1 mends the login.",
        "marked-version": "Release v15.3.2 mends the export.",
        "cpp": "Install the C++ library.",
        "csharp": "Install the C# library.",
        "c": "Install the C library.",
        "dotnet": "Install the .NET library.",
        "net": "Prices are net.",
        "marks": "Zorvex™, Quillon®, Brandix© and Helvia℠ are ours.",
        "password": "Reset the password of a member in the settings.",
        "samples": "An example: the org chart has a sample for each user, such as John.",
        "mailbox": "Write to billing@acme.test, or mention @everyone.",
        "path": "Edit /etc/acme/agent.conf and MAX_RETRY_DELAY.",
    },
    "de": {
        "apart": "Die Kosten für den Versand trägt der Käufer.",
        "compound": "Die Versandkosten stehen im Warenkorb, neben der Summe und der Steuer.",
        "address": "Die Rechnungsadresse steht im Profil.",
        "cards": "Die Nummer der Kreditkarte steht vorn.",
        "return": "Eine Rücksendung ist in jeder Größe möglich.",
        "fee": "Die Gebühr beträgt 2.480 Euro.",
    },
    "nl": {"apart": "De methode om te betalen kiest u zelf.", "compound": "Het factuuradres."},
    "sv": {"apart": "Vår kostnad för frakt är låg.", "compound": "Ange ditt kundnummer."},
    "da": {"opening": "Butikken åbner snart, og du kan købe alt.", "account": "Luk kontoen."},
    "fr": {"cancel": "La résiliation coûte 3 150 euros.", "other": "Le client est déçu du décor."},
    "ko": {
        "refund": "환불은 영업일 기준 5일이 걸립니다.",
        "app": "앱을 설치하려면 결과를 확인하세요.",
    },
    "mixed": {
        "vi": "Hoàn tiền mất bao lâu? Thường trong năm ngày.",
        "tr": "Şifre değişikliği için ayarları açın.",
        "pl": "Zwrot pieniędzy za przesyłkę trwa pięć dni.",
        "en": "A thong is not returnable.",
        "en-2": "Change your password here.",
    },
}


@pytest.fixture(scope="module")
def kbs(site):
    def language(name, id):
        return id[:2] if name == "mixed" else name

    return {
        name: site.collection(*(doc(id, x, language=language(name, id)) for id, x in texts.items()))
        for name, texts in ARTICLES.items()
    }


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("de", "Versandkosten", ["compound", "apart"]),
        ("de", "Kosten für den Versand", ["apart", "compound"]),
        ("de", "Adresse", ["address"]),
        ("de", "Kreditkartennummer", ["cards"]),
        ("nl", "betaalmethode", ["apart"]),
        ("nl", "adres op de factuur", ["compound"]),
        ("sv", "fraktkostnad", ["apart"]),
        ("sv", "nummer för kund", ["compound"]),
        ("de", "Ruecksendung", ["return"]),
        ("de", "Groesse", ["return"]),
        ("da", "aabner", ["opening"]),
        ("da", "koebe", ["opening"]),
        ("da", "konto", ["account"]),
        ("fr", "resiliation", ["cancel"]),
        ("mixed", "hoan tien mat bao lau", ["vi"]),
        ("mixed", "hoan tien khong", ["vi"]),
        ("mixed", "sifre degisikligi", ["tr"]),
        ("mixed", "zwrot pieniedzy za przesylke", ["pl"]),
        *(("ko", query, ["refund"]) for query in ("환불", "환불을", "환불이", "환불하고 싶어요")),
        *(("ko", query, ["app"]) for query in ("앱", "설치", "결과")),
        ("en", "1250", ["1250"]),
        ("en", "$1,520", ["1520"]),
        ("en", "12400", ["swiss"]),
        ("en", "17,300", ["thin"]),
        ("en", "17300", ["thin"]),
        ("de", "2480", ["fee"]),
        ("de", "2 480", ["fee"]),
        ("fr", "3150", ["cancel"]),
        ("en", "C++", ["cpp"]),
        ("en", "c#", ["csharp"]),
        ("en", "C", ["c"]),
        ("en", ".NET", ["dotnet"]),
        *(
            ("en", name, ["marks"])
            for name in ("Zorvex", "Zorvex™", "Quillon", "Brandix", "Helvia")
        ),
        ("en", "billing@acme.test", ["mailbox", "path"]),
        ("en", "password or @everyone", ["mailbox", "password"]),
    ],
)
def test_a_query_finds_its_articles_and_is_not_corrected(kbs, language, query, expected):
    reply = kbs[language].search(query, mode="sparse", rerank=False)
    found = [result["document_id"] for result in reply["results"]]
    assert (found, reply["corrections"], reply["unmatched_identifiers"]) == (expected, {}, [])


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("this 1250 charge", "1250"),
        ("v14.2.1", "bare-version"),
        ("15.3.2", "marked-version"),
        ("where is /etc/acme/agent.conf in the settings", "path"),
    ],
)
def test_the_exact_article_leads(kbs, query, first):
    reply = kbs["en"].search(query, mode="sparse")
    assert (reply["results"][0]["document_id"], reply["unmatched_identifiers"]) == (first, [])


@pytest.mark.parametrize(
    ("language", "typed", "accented"),
    [
        ("mixed", "hoan tien mat bao lau", "hoàn tiền mất bao lâu"),
        ("de", "Ruecksendung", "Rücksendung"),
    ],
)
def test_the_models_read_a_query_with_its_accents(kbs, language, typed, accented):
    first, second = (kbs[language].search(query, explain=True) for query in (typed, accented))
    assert first["results"][0]["explain"] == second["results"][0]["explain"]


def test_a_real_word_without_its_accents_is_not_corrected(kbs):
    assert kbs["fr"].search("decore", mode="sparse")["corrections"] == {}
    assert kbs["mixed"].search("pasword", mode="sparse")["corrections"] == {"pasword": "password"}


@pytest.mark.parametrize(
    "word", ["Einstellungen", "Bestellung", "Abonnement", "Mitgliedschaft", "unterstützen"]
)
def test_an_ordinary_word_is_not_split(word):
    assert len(index_terms(word, "de")) == 1


@pytest.mark.parametrize(
    "address",
    [
        "sample_user@example.org",
        "@sample_user",
        "john.müller@example.org",
        "https://example.org/user/sample_4711",
        r"C:\Users\John Doe\sample_4711.txt",
        "/home/john/SAMPLE_4711",
        "john_sample",
    ],
)
def test_a_customers_address_does_not_change_the_answer(kbs, address):
    plain = kbs["en"].search("reset the password", mode="sparse", rerank=False)
    reply = kbs["en"].search(f"reset the password for {address}", mode="sparse", rerank=False)
    assert [result["document_id"] for result in reply["results"]] == ["password"]
    assert (reply["answerable"], reply["confidence"]) == (True, plain["confidence"])


@pytest.mark.parametrize("code", ["MAX_RETRY_DELAYS", "error invalid_grant"])
def test_an_unknown_constant_is_still_a_code(kbs, code):
    reply = kbs["en"].search(f"reset the password of a member, {code}", mode="sparse")
    assert (reply["answerable"], reply["unmatched_identifiers"]) == (False, [code.split()[-1]])


@pytest.mark.parametrize(
    ("language", "query", "marked"),
    [
        ("en", "1250", ["1,250"]),
        ("en", "C++ library", ["C++", "library"]),
        ("en", ".net", [".NET"]),
        ("en", "Zorvex", ["Zorvex"]),
        ("fr", "3150 euros", ["3 150", "euros"]),
        ("de", "Rechnungsadresse", ["Rechnungsadresse"]),
        ("de", "Kreditkartennummer", ["Nummer", "Kreditkarte"]),
        ("ko", "환불", ["환불은"]),
    ],
)
def test_highlights_mark_the_words_as_written(kbs, language, query, marked):
    top = kbs[language].search(query, mode="sparse", highlight=True)["results"][0]
    assert [top["text"][start:end] for start, end in top["highlights"]["terms"]] == marked


def test_the_words_of_stored_fingerprints_do_not_change():
    assert words("C++ v1.2 $1,250 Zorvex™") == ["c", "v1", "2", "1", "250", "zorvextm"]
