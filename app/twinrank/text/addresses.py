"""E-mail addresses, @handles, URLs and file paths."""

import re

_NAME = r"[\w\u00c0-\u024f.+-]"
_MAILBOX = rf"(?<!{_NAME}){_NAME}{{0,64}}@\w[\w-]{{0,62}}(?:\.\w[\w-]{{0,62}}){{0,8}}"
# Chinese, Japanese and Korean go on after an address without a space.
_REST = r"""[^\s<>"'`()\[\]\u2e80-\uffff]"""
_FOLDERS_WITH_SPACES = r"(?:[\w.()-]{1,32}(?:[ ][\w.()-]{1,32}){0,2}\\){0,16}"
ADDRESS = re.compile(
    rf"""(?P<host> \b(?:[a-z]{{2,10}}://|www\.) [\w.:@%-]+ ) {_REST}*
    | (?P<mailbox> {_MAILBOX} )
    | (?<![\w/\\.~-]) (?:
          [a-z]:\\ {_FOLDERS_WITH_SPACES} {_REST}*
        | (?: [a-z]:/ | \\\\ | %\w{{1,32}}%\\ | (?:~|\.\.?)/ | /[\w.-]{{1,64}}/ ) {_REST}+
        | (?: [\w.-]{{1,64}}[\\/] ){{2,16}} [\w-]{{1,64}}\.[a-z]\w{{0,4}}\b
    )""",
    re.X | re.I | re.A,
)
"""`mailbox` is an e-mail address or a handle, and `host` is a URL up to its path."""
_MAILBOXES = re.compile(_MAILBOX, re.A).findall


def mailboxes(text: str) -> set[str]:
    """The text's e-mail addresses and handles, in lower case."""
    return set(_MAILBOXES(text.lower())) if "@" in text else set()
