"""E-mail addresses, @handles, URLs and file paths."""

import re

_MAILBOX = r"(?<![\w.+@-])[\w.+-]{0,64}@\w[\w-]{0,62}(?:\.\w[\w-]{0,62}){0,8}"
_REST = r"""[^\s<>"'`()\[\]]"""
ADDRESS = re.compile(
    rf"""(?P<host> \b(?:[a-z]{{2,10}}://|www\.) [\w.:@%-]+ ) {_REST}*
    | (?P<mailbox> {_MAILBOX} )
    | (?<![\w/\\.~-]) (?:
          (?: [a-z]:[\\/] | \\\\ | %\w{{1,32}}%\\ | (?:~|\.\.?)/ | /[\w.-]{{1,64}}/ ) {_REST}+
        | (?: [\w.-]{{1,64}}[\\/] ){{2,16}} [\w-]{{1,64}}\.[a-z]\w{{0,4}}\b
    )""",
    re.X | re.I | re.A,
)
"""`mailbox` is an e-mail address or a handle, and `host` is a URL up to its path."""
_MAILBOXES = re.compile(_MAILBOX, re.A).findall


def mailboxes(text: str) -> set[str]:
    """The text's e-mail addresses and handles, in lower case."""
    return set(_MAILBOXES(text.lower())) if "@" in text else set()
