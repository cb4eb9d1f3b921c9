"""What twinrank knows about each language."""

from functools import cache

import tantivy

ENGLISH = "en"
MULTI = "multi"

_NAMES = {
    "ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german",
    "el": "greek", "en": "english", "es": "spanish", "et": "estonian", "eu": "basque",
    "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian", "lt": "lithuanian",
    "nb": "norwegian", "ne": "nepali", "nl": "dutch", "no": "norwegian", "pl": "polish",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish",
    "ta": "tamil", "tr": "turkish",
}  # fmt: skip
KNOWN = frozenset([*_NAMES, "bg", "bn", "he", "ja", "ko", "sk", "th", "uk", "vi", "zh"])
_WITH_STOP_WORDS = frozenset("da de en es fi fr hu it nb nl no pt ru sv".split())

# Tantivy's English list is short, and keeps the words that questions are framed with.
_ENGLISH_FRAMING = """
    about am any been being can could did do does from had has have he her him his how i its me
    my our please re shall she should so than them those us ve we were what when where which
    who whom why would you your
    aren cant couldn didn didnt doesn doesnt don dont hasn haven isn isnt ll shouldn t wasn wont
    wouldn
""".split()


def primary_tag(tag: str) -> str:
    """`de` for `de-AT` or `DE_at`."""
    return tag.replace("_", "-").partition("-")[0].lower()


def stemmer_name(language: str) -> str | None:
    return _NAMES.get(language)


def is_stop_word(word: str, language: str) -> bool:
    return language in _WITH_STOP_WORDS and not _stop_word_filter(language).analyze(word)


@cache
def _stop_word_filter(language: str) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    builder = builder.filter(tantivy.Filter.stopword(_NAMES[language]))
    if language == ENGLISH:
        builder = builder.filter(tantivy.Filter.custom_stopword(_ENGLISH_FRAMING))
    return builder.build()
