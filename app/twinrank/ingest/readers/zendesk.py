"""Articles from Zendesk's Help Center API."""

from typing import Any

from twinrank.ingest.readers.base import Reading, Withheld, unclear_access, unreadable
from twinrank.ingest.readers.fields import document_from
from twinrank.ingest.readers.markers import truth

_SEGMENT_FIELDS = ("user_segment_id", "user_segment_ids")
_MARKS = frozenset({"html_url", "draft", "label_names", "section_id", *_SEGMENT_FIELDS})


def is_article(record: dict[str, Any]) -> bool:
    return {"id", "body"} <= record.keys() and not _MARKS.isdisjoint(record)


def paging(page: dict[str, Any]) -> dict[str, int]:
    more = page.get("next_page") or (page.get("meta") or {}).get("has_more")
    if not (total := _written(page.get("count") or 0)).isdecimal():
        raise unreadable("damaged", f"its count, {total[:20]}, is not a number; export it again")
    return {"articles": len(page["articles"]), "total": int(total), "more": bool(more)}


def add_article(article: dict[str, Any], reading: Reading) -> None:
    from twinrank.ingest.readers.html import to_markdown

    reading.kind = "help_desk"
    # Translations may come inside the article. They have no segments of their own.
    versions = {
        each.get("locale"): each for each in (article, *(article.get("translations") or ()))
    }
    for locale, version in versions.items():
        document_id = "/".join(_written(part).lower() for part in (article["id"], locale) if part)
        metadata = {
            "locale": locale,
            "labels": article.get("label_names"),
            "section_id": article.get("section_id"),
            "updated": version.get("edited_at") or version.get("updated_at"),
        }
        fields = {
            "id": document_id,
            "translation_of": _written(article["id"]),
            "title": version.get("title"),
            "text": to_markdown(version.get("body") or "", reading.omitted),
            "url": version.get("html_url"),
            "metadata": {name: value for name, value in metadata.items() if value is not None},
            "access": _access(article),
        }
        document = document_from(fields, {})
        reading.count(document)
        if version.get("draft") and truth(version["draft"]) is not False:
            reading.withheld.append(Withheld(document, "it is a draft"))
        else:
            reading.documents.append(document)


def _access(article: dict[str, Any]) -> dict[str, list[str]]:
    if article.keys().isdisjoint(_SEGMENT_FIELDS):
        raise unclear_access("the article has no user_segment_id; export it with that field")
    several = article.get("user_segment_ids") or []
    if not isinstance(several, list):
        raise unclear_access("user_segment_ids is not a list")
    segments = [each for each in (article.get("user_segment_id"), *several) if each is not None]
    allowed = [f"segment:{_written(each)}" for each in dict.fromkeys(segments)]
    return {"allow": allowed} if allowed else {}


def _written(value: object) -> str:
    """A data frame turns 7 into 7.0 when its column has a gap."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
