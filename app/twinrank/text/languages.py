"""What twinrank knows about each language."""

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


def primary_tag(tag: str) -> str:
    """`de` for `de-AT` or `DE_at`."""
    return tag.replace("_", "-").partition("-")[0].lower()


def stemmer_name(language: str) -> str | None:
    return _NAMES.get(language)
