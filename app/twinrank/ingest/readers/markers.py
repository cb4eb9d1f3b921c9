"""What named values say about who may read a document, and when.

Front matter, meta tags, JSON records and sheet columns are all judged here. Names and values
are compared as their words run together, so `valid-until`, `validUntil` and `Valid Until:` are
one name.
"""

import contextlib
import difflib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from twinrank.domain.access import RULE_KINDS
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import DRAFTS_FOLDERS
from twinrank.domain.metadata import microseconds
from twinrank.domain.validity import period
from twinrank.ingest.readers.cells import iso_moment
from twinrank.text.normal_forms import normalize

Kind = Literal[
    "container",
    "rule",
    "requirement",
    "private",
    "login",
    "public",
    "visibility",
    "audience",
    "state",
    "unpublished",
    "excluded",
    "published",
    "included",
    "build",
    "robots",
    "valid_until",
    "valid_from",
    "publication_date",
]

_WHO = (
    "(?:user|security|ad)?(?:group|role|user|team|principal|segment|audience|member|department"
    "|email|permission|scope|reader|viewer)s?(?:ids?|names?|list)?"
)
_INSIDERS = "(?:internal(?:use)?|staff|agents?|employees?|admins?|members?|team)"
_LOGIN = "(?:auth|authentication|login|signin|password|sso)"
_WHEN = "(?:date|time|datetime|at|on|after)"
_SEARCH = "(?:search|searchindex|searchresults|index|indexing|bot)"
_NAMES: dict[Kind, str] = {
    # The values inside these count as the document's own.
    "container": "meta|metadata|params|extra|seo|customfields|fields|attributes"
    "|properties|settings|options|frontmatter",
    # A rule under one of these names would become harmless metadata, and the document public.
    "rule": "acls?|rbac|permissions?|principals|require|usersegments?(?:ids?)?"
    "|whocan(?:view|read|see)|accesscontrol.*"
    "|access(?:rules?|rights|list|policy|restrictions?|allow|deny|require)"
    f"|(?:allow|allowed|deny|denied|disallowed|permitted|authori[sz]ed)(?:to|for|list|{_WHO})?"
    f"|(?:requires?|required|restrict|restricted|blocked|excluded?|access|read|view|only){_WHO}"
    f"|{_WHO}(?:allowed|denied|required)|(?:restrict|restricted|limited)to|hiddenfrom|sharedwith"
    "|(?:user|security)(?:groups|roles)",
    "requirement": "requires",
    "private": "private|internal|confidential|restricted|secret|sensitive|protected|intern"
    f"|vertraulich|(?:for)?{_INSIDERS}only|(?:requires?|needs?){_LOGIN}|{_LOGIN}(?:required|protected)"
    "|authenticated|(?:post)?password|internal(?:article|page|doc|document)|onlyinternal"
    "|no[nt]public|donot(?:share|distribute)|(?:under)?nda|(?:logged|signed)in(?:users)?only"
    "|interne|priv[ée]|privad[oa]|confidentiel|confidencial",
    "login": _LOGIN,
    "public": "public|publicly(?:visible|available)|external|customer(?:facing|visible)"
    "|visibleto(?:customers|public|(?:end)?users)|visibleinpkb",
    "visibility": "(?:article|page|content)?visibility|(?:visible|viewable|readable)(?:to|by|for)"
    "|access(?:level|type)|privacy|confidentiality|sichtbarkeit",
    "audience": "(?:target|intended)?audiences?|roles?|groups?|readers|(?:data|security)?"
    "classification|sensitivity|security(?:level)?|distribution|zielgruppe"
    "|internal(?:or)?(?:external|public)|(?:external|public)(?:or)?(?:internal|private)",
    "state": "(?:publish|published|publishing|publication|post|article|page|doc|document|content"
    "|workflow|review|approval|moderation|editorial|lifecycle|faq|kb)?(?:status|state|stage)"
    "|lifecycle|statut|estado",
    "unpublished": "draft|entwurf|brouillon|borrador|unpublished|unlisted|hidden|noindex"
    "|(?:archived|deleted|trashed)(?:at|on)?|donot(?:publish|index)",
    "excluded": "hide|exclude|archive|disabled|inactive|expired|retired|obsolete|headless|wip"
    "|indraft|draftmode|removed|ocult[oa]|versteckt|masqué|eleventyexcludefromcollections"
    f"|(?:exclude|excluded|hide|hidden|no|omit)(?:from|in)?{_SEARCH}"
    f"|{_SEARCH}(?:exclude|excluded|hidden|ignore)|robotsnoindex",
    "published": "publish|published|public[ai]do|show|visible|listed|active|enabled|live|approved"
    "|ver(?:ö|oe)ffentlicht|publié|dgpublish|readytopublish"
    "|(?:show|visible|display|publish)(?:in|on|to)(?:help(?:center|centre)|portal|(?:web)?site|kb)",
    "included": f"{_SEARCH}(?:enabled?)?|searchable|indexable|indexed|pagefind|robotsindex"
    f"|(?:include|show)in{_SEARCH}",
    "build": "build(?:render|list)",
    "robots": "(?:meta)?robots|xrobotstag|googlebot|bingbot",
    "valid_until": f"(?:article|page|content)?(?:expiry|expires?|expiration|unpublish){_WHEN}?"
    f"|expired{_WHEN}|g(?:ü|ue)ltigbis|ablaufdatum"
    "|endofvalidity|(?:hide|remove|archive)after"
    "|(?:valid|validity|effective|publish|published|visible|show|display|available)"
    "(?:until|till|to|through|thru|end)(?:date)?",
    "valid_from": f"embargo(?:ed)?(?:until|{_WHEN})?|g(?:ü|ue)ltig(?:ab|von)"
    "|(?:valid|validity|effective|publish|published|visible|show|display)(?:from|start)(?:date)?",
    "publication_date": f"(?:article)?(?:publish|published|publication|pub|golive|scheduled){_WHEN}"
    "|datepublished",
}
_NAME = re.compile("|".join(f"(?P<{kind}>(?:is)?(?:{names}))" for kind, names in _NAMES.items()))
_KINDS: dict[str | None, Kind] = {kind: kind for kind in _NAMES}

_YES = frozenset("true yes y x 1 on checked ja oui si sí sim wahr vrai verdadero ✓ ✔ ☑ ✅".split())
_NO = frozenset("false no n 0 off unchecked nein non não falsch faux falso ✗ ✘ ☐ ❌".split())
_NOTHING = frozenset(["", "none", "null", "na", "n/a", "never", "no expiry", "\u2013", "\u2014"])
_EVERYONE = frozenset(
    "public everyone everybody anyone all allusers open external visible published customer "
    "customers endusers anonymous unrestricted shown öffentlich".split()
)
_INTERNAL = frozenset(
    "internal intern interne interno staff employee employees agent agents private privat "
    "confidential vertraulich secret restricted supportteam nonpublic".split()
)
_UNPUBLISHED = frozenset(
    "draft drafts archived archive unpublished notpublished unlisted hidden deleted trash trashed "
    "retired withdrawn rejected inactive disabled offline expired obsolete pending review inreview "
    "underreview needsreview pendingreview awaitingreview pendingapproval awaitingapproval "
    "unapproved scheduled future wip workinprogress donotpublish entwurf archiviert brouillon "
    "archivé borrador archivado notapproved needsapproval readyforreview notlive donotuse "
    "embargoed unreleased".split()
)
_TAGS = re.compile("tags?|labels?|categor(?:y|ies)|keywords|type|scope", re.IGNORECASE)
# A tag such as `internal` or `draft` may be the page's subject. These cannot be.
_INSIDERS_TAG = re.compile("(?:for)?(?:internal(?:use)?|staff|agents?|employees?)only")
_VERSION = re.compile(r"\d\.[\dx]|\b(?:v|version )\d|[<>=] ?\d|\d(?:\+| or (?:later|newer))", re.I)
_NOT_A_VERSION = re.compile(r"[:@]|\b(?:tier|level|clearance|role|group|admin)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_DRAFTS_FOLDER = re.compile(rf"(?:^|[/\\])({'|'.join(DRAFTS_FOLDERS)})[/\\]", re.IGNORECASE)
_INSIDERS_NOTE = re.compile(
    f"(?:{_INSIDERS}|private|confidential|editors?|authors?|reviewers?)(?:only)?"
    f"(?:notes?|comments?|remarks?)|(?:notes?|comments?)(?:for|to)?{_INSIDERS}(?:only)?"
)
_LONGEST_NAME = 60
_DEPTH = 3


@dataclass
class Markers:
    withheld: str | None = None
    """Why no reader is meant to see the document."""
    rules: list[str] = field(default_factory=list)
    """Names that look like an access rule, but are not `access`."""
    audiences: list[str] = field(default_factory=list)
    """Markers such as `private: true`, which limit the audience without naming principals."""
    validity: dict[str, str] = field(default_factory=dict)
    """`valid_from` and `valid_until`, where they are given."""
    date_error: InvalidRequest | None = None

    @property
    def starts_later(self) -> bool:
        start = self.validity.get("valid_from")
        return start is not None and _instant("valid_from", start) > _now()


def find_markers(*sources: Mapping[Any, Any], date_order: str | None = None) -> Markers:
    markers = Markers()
    # A cascade holds for the page that has it too.
    for values in (*sources, *(each for source in sources for each in cascades(source))):
        for name, value in _flattened(values):
            _classify(markers, name, value, date_order)
        # Freshdesk numbers its states.
        if "folder_id" in values and values.get("status") == 1 and "description" in values:
            markers.withheld = "it is a draft (status: 1)"
    until = markers.validity.get("valid_until")
    if until and not markers.withheld and _instant("valid_until", until) < _now():
        markers.withheld = f"it expired on {until}"
    return markers


def cascades(values: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    """What Hugo's `cascade` hands down: one set of values, or a list of them."""
    return [
        each
        for name, value in values.items()
        if str(name).lower() == "cascade"
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, dict)
    ]


def is_insiders_note(name: str) -> bool:
    """Whether a name such as `Internal notes` says that its value is not for customers."""
    return bool(_INSIDERS_NOTE.fullmatch(_joined(name[:_LONGEST_NAME])))


def drafts_folder(path: str) -> str | None:
    """The reason to withhold what lies at this path, if a folder of it holds drafts."""
    folder = _DRAFTS_FOLDER.search(path)
    return f"it is a draft (under {folder[1]}/)" if folder else None


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    key = _joined(name)
    if len(key) > _LONGEST_NAME:
        return None
    if match := _NAME.fullmatch(key):
        return _KINDS[match.lastgroup]
    misspelt = len(key) <= 7 and difflib.SequenceMatcher(None, key, "access").ratio() >= 0.8
    return "rule" if misspelt or name.strip().lower().startswith(("access.", "access:")) else None


def truth(value: object) -> bool | None:
    """What a flag says, however it is spelt, or `None` if it is not a yes or a no."""
    word = normalize("NFKC", str(value)).strip(" .!\ufe0f").lower() if _is_scalar(value) else ""
    return True if word in _YES else False if word in _NO else None


def names_insiders(value: object) -> bool:
    """Whether a value such as `staff only` leaves customers out."""
    items = _items(value)
    return not any(_joined(item) in _EVERYONE for item in items) and any(
        not _INTERNAL.isdisjoint([_joined(item), *_words(item)]) for item in items
    )


def _classify(markers: Markers, name: str, value: Any, date_order: str | None) -> None:
    kind = kind_of(name)
    if isinstance(value, Mapping):
        holds_rule = any(str(key).lower() in RULE_KINDS for key in value)
        if holds_rule or kind in ("rule", "requirement", "visibility"):
            markers.rules.append(name)
            return
        # Some exports wrap a value, as in `status: {id: 2, name: Draft}`.
        value = next((value[key] for key in ("name", "value", "$date") if key in value), value)
    if kind is None:
        if _TAGS.fullmatch(name) and any(
            _INSIDERS_TAG.fullmatch(_joined(i)) for i in _items(value)
        ):
            markers.audiences.append(f"{name}: {_shown(value)}")
        return
    marker = f"{name}: {json.dumps(value) if isinstance(value, bool) else _shown(value)}"
    if kind == "rule" or (kind == "requirement" and not _is_version(value)):
        markers.rules.append(name)
    elif _is_unpublished(kind, value):
        is_draft = "draft" in marker.lower()
        markers.withheld = markers.withheld or (
            f"it is {'a draft' if is_draft else 'not for readers'} ({marker})"
        )
    elif _limits_audience(kind, value):
        markers.audiences.append(name if "password" in name.lower() else marker)
    elif kind in ("valid_from", "valid_until", "publication_date", "published"):
        try:
            _read_date(markers, kind, name, value, date_order)
        except InvalidRequest as error:
            markers.date_error = error


def _is_unpublished(kind: Kind, value: Any) -> bool:
    match kind:
        case "unpublished":
            # A list, such as `hidden: [toc]`, names parts of the page's layout.
            return _is_scalar(value) and not _is_unset(value)
        case "excluded":
            return truth(value) is True
        case "included":
            # `index: 0` is a position.
            return (truth(value) is False and str(value) != "0") or _is_word(value, "exclude")
        case "published":
            is_off = truth(value) is False or _is_word(value, "never")
            return is_off or _is_unpublished("state", value)
        case "build":
            return value is False or _is_word(value, "never")
        case "robots":
            return any("noindex" in _joined(i) or _joined(i) == "none" for i in _items(value))
        case "state" | "visibility":
            return any(
                _joined(item) in _UNPUBLISHED or not {"draft", "archived"}.isdisjoint(_words(item))
                for item in _items(value)
            )
    return False


def _limits_audience(kind: Kind, value: Any) -> bool:
    match kind:
        case "private":
            return not (_is_unset(value) or _joined(str(value)) in _EVERYONE)
        case "login":
            # In an API's reference, `auth: oauth2` is about the API and not the page.
            return truth(value) is True or _is_word(value, "required")
        case "public":
            return truth(value) is False or names_insiders(value)
        case "visibility":
            is_open = any(_joined(item) in _EVERYONE for item in _items(value))
            return not (is_open or value is None or value == "" or truth(value))
        case "audience" | "state" | "published":
            return names_insiders(value)
    return False


def _read_date(markers: Markers, kind: Kind, name: str, value: Any, order: str | None) -> None:
    text = str(value).strip()
    # Exports write a missing date as -1, as zeros, or as the first day of the year 1.
    if _is_unset(value) or text == "-1" or text.startswith(("0000-", "0001-")):
        return
    is_bound = kind in ("valid_from", "valid_until")
    # A date of publication matters only while it lies ahead, so an old one need not be exact.
    if not is_bound and (year := _YEAR.search(text)) and int(year[0]) < datetime.now(UTC).year:
        return
    if (moment := iso_moment(name, text, order)) is None:
        if kind == "published":
            return
        raise InvalidRequest(
            f"{name}: {_shown(value)} is not a date; write it as 2026-11-02", code="unclear_date"
        )
    bound = "valid_until" if kind == "valid_until" else "valid_from"
    if is_bound or _instant(bound, moment) > _now():
        narrowest = min if bound == "valid_until" else max
        moments = (moment, markers.validity.get(bound, moment))
        markers.validity[bound] = narrowest(moments, key=lambda each: _instant(bound, each))


def _flattened(
    values: Mapping[Any, Any], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    """Values under their dotted names, such as `search.exclude`."""
    for key, value in values.items():
        name = f"{prefix}{key}"
        is_container = kind_of(name) == "container"
        if name in ("head", "meta") and isinstance(value, list):
            yield from _robots_tags(value)
        if is_container and isinstance(value, str) and value.startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value)
        if not (is_container and depth < _DEPTH):
            yield name, value
        if isinstance(value, Mapping) and depth < _DEPTH and (is_container or not prefix):
            yield from _flattened(value, "" if is_container else f"{name[:1000]}.", depth + 1)


def _robots_tags(tags: list[Any]) -> Iterator[tuple[str, Any]]:
    """Meta tags in front matter, as VitePress, Starlight and VuePress each write them."""
    for tag in tags:
        attributes = tag[-1] if isinstance(tag, list) and tag else tag
        if isinstance(attributes, Mapping):
            attributes = attributes.get("attrs", attributes)
        if isinstance(attributes, Mapping) and kind_of(str(attributes.get("name"))) == "robots":
            yield attributes["name"], attributes.get("content")


def _is_version(value: Any) -> bool:
    """Whether a requirement is for software, such as `version 2.1`, and not for a principal."""
    return not names_insiders(value) and all(
        _VERSION.search(item) and not _NOT_A_VERSION.search(item) for item in _items(value)
    )


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float)


def _is_unset(value: object) -> bool:
    if truth(value) is not None:
        return not truth(value)
    return not value or (_is_scalar(value) and str(value).strip(" -").lower() in _NOTHING)


def _is_word(value: object, word: str) -> bool:
    return isinstance(value, str) and _joined(value) == word


def _items(value: object) -> list[str]:
    if isinstance(value, str):
        return re.split(r"[,;|]", value)
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [str(each) if _is_scalar(each) else "" for each in values]


def _shown(value: object) -> str:
    return (str(value) if _is_scalar(value) else ", ".join(_items(value)))[:60]


def _words(text: str) -> list[str]:
    return _WORD.findall(_CAMEL_HUMP.sub(" ", normalize("NFKC", text)).lower())


def _joined(text: str) -> str:
    return "".join(_words(text))


def _instant(bound: str, moment: str) -> float:
    return dict(period(moment, moment))[bound]


def _now() -> int:
    return microseconds(datetime.now(UTC))
