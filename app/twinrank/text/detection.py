"""Which language a text is written in."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from twinrank.domain.documents import Document
from twinrank.text.languages import ENGLISH, KNOWN, MULTI, primary_tag
from twinrank.text.markup import plain_text

_SAMPLE_CHARACTERS = 1500
_SAMPLE_DOCUMENTS = 300
_NEARLY_ALL = 0.85
_CERTAIN = 0.9
_LIKELY = 0.5


def declared_language(document: Document) -> str | None:
    locale = document.metadata.get("locale")
    tag = primary_tag(document.language or (locale if isinstance(locale, str) else ""))
    return tag if tag.isascii() and tag.isalpha() and len(tag) in (2, 3) else None


def language_of(document: Document, of_collection: str) -> str:
    """Its `language`, else its locale, else the collection's, unless its text says otherwise."""
    if declared := declared_language(document):
        return declared
    sample = plain_text(f"{document.title} {document.text[:_SAMPLE_CHARACTERS]}")
    detected, certainty = detect(sample)
    expected = primary_tag(of_collection)
    if expected == MULTI:
        return detected if certainty >= _LIKELY else ENGLISH
    return detected if certainty >= _CERTAIN and expected in KNOWN else expected


def detect(text: str) -> tuple[str, float]:
    """The likeliest language, and its probability."""
    language, probability = _identifier().classify(text)
    return str(language), float(probability)


@cache
def _identifier() -> Any:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(sorted(KNOWN.intersection(identifier.labels)))
    return identifier


def collection_language(documents: Sequence[Document]) -> str:
    """The language that suits a new collection: that of nearly all its documents, or `multi`."""
    sample = documents[:: len(documents) // _SAMPLE_DOCUMENTS + 1]
    counts = Counter(language_of(document, MULTI) for document in sample)
    for language, count in counts.most_common(1):
        return language if count >= _NEARLY_ALL * len(sample) else MULTI
    return ENGLISH
