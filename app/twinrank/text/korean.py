"""Strips particles and common endings from Korean words, so that `환불은` meets `환불`."""

import re

_FIRST_SYLLABLE, _LAST_SYLLABLE = "가", "힣"
_FINALS = 28

_AFTER_CONSONANT = frozenset("은 을 이 과 으로 이나 이랑 이라도 이에요 이란".split())
_AFTER_VOWEL = frozenset("는 를 가 와 랑 예요".split())
_PARTICLES = frozenset(
    "의 에 도 만 로 들 에서 에게 한테 께서 부터 까지 보다 처럼 마다 입니다 인가요".split()
)
# The forms of 하다, 되다 and 받다, which make verbs of nouns.
_VERB_ENDINGS = frozenset(
    """하다 한다 하고 하기 하는 하면 하려면 하려고 하여 하지 하나요 하세요 하십시오 하시면
    하신 하실 한 할 할까요 합니다 합니까 해 해서 해야 해요 해주세요 했다 했는데 했어요
    했습니다 되다 된다 되고 되기 되는 되면 되며 되어 되지 되나요 되었습니다 된 될
    됩니다 됩니까 돼요 됐는데 됐어요 받고 받기 받는 받으려면 받을 받나요""".split()
)
_ENDINGS = _AFTER_CONSONANT | _AFTER_VOWEL | _PARTICLES | _VERB_ENDINGS
_LONGEST_ENDING = max(map(len, _ENDINGS))
# Many nouns of two syllables end like a particle, as 결과 and 문의 do. Few end like these.
_AFTER_ONE_SYLLABLE = frozenset("은 는 을 를 이 에 에서 으로 부터 까지".split())
_HAS_HANGUL = re.compile(f"[{_FIRST_SYLLABLE}-{_LAST_SYLLABLE}]").search


def korean_stem(word: str) -> str:
    """Endings stack, and are stripped until none is left. Other scripts' words stay as they are."""
    while _HAS_HANGUL(word):
        starts = range(max(1, len(word) - _LONGEST_ENDING), len(word))
        stem = next((word[:at] for at in starts if _is_ending(word[:at], word[at:])), None)
        if stem is None:
            break
        word = stem
    return word


def _is_ending(stem: str, ending: str) -> bool:
    if ending not in (_ENDINGS if len(stem) > 1 else _AFTER_ONE_SYLLABLE):
        return False
    if not _HAS_HANGUL(stem[-1]):
        return True
    ends_in_consonant = (ord(stem[-1]) - ord(_FIRST_SYLLABLE)) % _FINALS > 0
    return ending not in (_AFTER_VOWEL if ends_in_consonant else _AFTER_CONSONANT)
