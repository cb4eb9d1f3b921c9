"""Words too common to search for. The lists are Snowball's and Lucene's, which Tantivy ships."""

from functools import cache

import tantivy

from twinrank.text.languages import ENGLISH, stemmer_name

_LANGUAGES = frozenset("da de en es fi fr hu it nb nl no pt ru sv".split())
# The English list is short, and lacks the words that questions are framed with.
_MORE_ENGLISH = """
    about am any been being can could did do does from had has have he her him his how i its me
    my our please re shall she should so than them those us ve we were what when where which
    who whom why would you your
    aren cant couldn didn didnt doesn doesnt don dont hasn haven isn isnt ll shouldn t wasn wont
    wouldn
""".split()
# As they are typed without accents.
_UNACCENTED = {
    "da": "ogsaa paa vaere vaeret naar saadan",
    "de": "fuer fur ueber uber koennen konnen koennte wuerde wuerden waehrend wahrend",
    "es": "mas tambien estan",
    "fr": "ete etes etais etait etaient etant meme",
    "nb": "ogsaa paa vaere naar",
    "no": "ogsaa paa vaere naar",
    "pt": "nao voce voces tambem sao ja ate",
    "sv": "paa pa foer aer fraan fran naer nar",
}


def is_stop_word(word: str, language: str) -> bool:
    return language in _LANGUAGES and not _filter(language).analyze(word)


@cache
def _filter(language: str) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    builder = builder.filter(tantivy.Filter.stopword(stemmer_name(language) or language))
    more = _MORE_ENGLISH if language == ENGLISH else _UNACCENTED.get(language, "").split()
    return builder.filter(tantivy.Filter.custom_stopword(more)).build()
