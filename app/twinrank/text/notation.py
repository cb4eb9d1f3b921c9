"""Names and numbers whose punctuation matters: `C++`, `.NET`, `1,250` and `v14.2`."""

import re

_GROUPED_NUMBER = r"""
    [1-9] (?<![0-9A-Za-z_].)(?<![0-9][.,].) [0-9]{0,2}
    (?: (?:,[0-9]{2,3}){0,4},[0-9]{3} (?!,?[0-9])
      | (?:\.[0-9]{3}){1,2} (?!\.?[0-9])  # With a third dot it is an IP address.
      | (?:['\u2019][0-9]{3}){1,5} (?![0-9]) )
"""
GROUPED_NUMBER = re.compile(_GROUPED_NUMBER, re.X)
SPACED_NUMBER = re.compile(
    r"[1-9](?<![\w.,].)[0-9]{0,2}(?:[ \u00a0\u2009\u202f][0-9]{3}){1,5}(?![0-9])"
)
NOTATION = re.compile(
    rf"""(
      (?<![A-Za-z0-9+]) (?: [A-Za-z]{{1,16}}\+\+ | [A-Za-z]\# ) (?![A-Za-z+\#])
    | (?: (?<![A-Za-z0-9.])\.(?i:net) | (?<=(?i:asp|ado))\.(?i:net) | \.NET ) (?![A-Za-z])
    | (?<![A-Za-z0-9]) [vV][0-9]{{1,9}} (?=\.[0-9])
    | {_GROUPED_NUMBER}
    )""",
    re.X,
)
# Every notation has one of these, and a search for them is many times as fast.
may_have_notation = re.compile(
    r"[+#.,'\u2019vV](?:(?<=[A-Za-z][+#])|(?<=\.)[nN][eE][tT]|(?<=[0-9].)[0-9]{3}|(?<=[vV])[0-9])"
).search
_NOT_DIGITS = re.compile(r"[^0-9]+")
# NFKC would make letters of these, and join them to the name before.
_TRADE_MARKS = re.compile("[\u2120\u2122\U0001f16a-\U0001f16c]")


def without_trade_marks(text: str) -> str:
    return text if text.isascii() else _TRADE_MARKS.sub(" ", text)


def digits(number: str) -> str:
    return _NOT_DIGITS.sub("", number)


def token_of(notation: str) -> str:
    return digits(notation) if notation[-1].isdigit() else notation.lower()


def looser_tokens(notation: str) -> list[str]:
    """What else finds it: `notepad` for `Notepad++`, and `443` for the list `80,443`."""
    pieces = re.findall(r"[a-z0-9]+", notation.lower())
    return [piece for piece in pieces if len(piece) > 1]
