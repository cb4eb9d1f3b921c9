"""Keeps a collection's labelled sets, and turns bots' feedback into labels."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.errors import Conflict, NotFound
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import Feedback, FeedbackRequest
from twinrank.engine.stop_words import is_stop_word
from twinrank.store import documents, labels
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.text.analysis import term, terms, words
from twinrank.text.markup import plain_text
from twinrank.text.sentences import sentence_spans

_FEEDBACK_KEPT = 5000
_FEEDBACK_SHOWN = 200
_ANSWER_CHARACTERS = 1000


class Labelling:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sets(self, collection: CollectionRecord) -> dict[str, int]:
        with self._database.read() as connection:
            return labels.sizes(connection, collection)

    def questions(self, collection: CollectionRecord, name: str) -> list[LabelledQuestion]:
        with self._database.read() as connection:
            if found := labels.questions(connection, collection, name):
                return found
        raise NotFound(f"{collection.name} has no labelled set {name!r}", code="set_not_found")

    def add(
        self, collection: CollectionRecord, name: str, questions: Sequence[LabelledQuestion]
    ) -> None:
        """A question with a known id replaces the old one. One with no id replaces none."""
        with self._database.write() as connection:
            named = [each for each in questions if each.id]
            _add(connection, collection, name, named)
            if unnamed := [each for each in questions if not each.id]:
                present = labels.questions(connection, collection, name)
                _add(connection, collection, name, _new_among(unnamed, present))

    def remove(self, collection: CollectionRecord, name: str, question_id: str) -> None:
        with self._database.write() as connection:
            if not labels.remove(connection, collection, name, [question_id]):
                raise NotFound(
                    f"the set has no question {question_id!r}", code="question_not_found"
                )

    def offer(self, caller: Caller, collection: CollectionRecord, request: FeedbackRequest) -> None:
        """The passage is not looked up, so the outcome tells nothing about it."""
        # The label must search as the key did, although a reviewer will be the one to run it.
        audience = {
            "principals": sorted(caller.principals(request.principals)),
            "filter": _both(caller.grant.filter, request.filter),
        }
        offered = FeedbackRequest.checked(**dict(request) | audience)
        with self._database.write_rows() as connection:
            labels.offer(connection, collection, caller.actor, offered, _FEEDBACK_KEPT)

    def feedback(self, collection: CollectionRecord) -> list[Feedback]:
        with self._database.read() as connection:
            entries = []
            for row in labels.offers(connection, collection, _FEEDBACK_SHOWN):
                found = documents.passage_text(connection, collection, row.offer["passage_id"])
                document_id, text = found or (None, None)
                entries.append(Feedback(**row._asdict(), document_id=document_id, text=text))
            return entries

    def accept(self, collection: CollectionRecord, feedback_id: str, name: str) -> LabelledQuestion:
        with self._database.write() as connection:
            offer = _taken(connection, collection, feedback_id)
            found = documents.passage_text(connection, collection, offer.passage_id)
            if not (offer.helpful and found):
                raise Conflict(
                    "only a helpful passage that still exists makes a label; dismiss this"
                )
            document_id, text = found
            language = documents.load(connection, collection, [document_id])[document_id].language
            question = LabelledQuestion.checked(
                **offer.model_dump(include={"query", "history", "filter", "principals", "locales"}),
                id=f"feedback-{feedback_id[:12]}",
                relevant=[document_id],
                answer=_best_sentence(text, offer.query, language),
                tags=["feedback"],
            )
            _add(connection, collection, name, [question])
        return question

    def dismiss(self, collection: CollectionRecord, feedback_id: str) -> None:
        with self._database.write() as connection:
            _taken(connection, collection, feedback_id)


def _new_among(
    unnamed: Sequence[LabelledQuestion], present: Sequence[LabelledQuestion]
) -> list[LabelledQuestion]:
    """Those that the set lacks, each with an id made from all that it says."""

    def id_for(question: LabelledQuestion) -> str:
        fields = question.model_dump(mode="json", exclude={"id"}, exclude_defaults=True)
        content = json.dumps(fields, sort_keys=True).encode()
        return f"label-{hashlib.sha256(content).hexdigest()[:16]}"

    # A label keeps its id when it is edited, and importing the original again must not undo that.
    known = {key for each in present for key in (each.id, id_for(each))}
    named = (each.model_copy(update={"id": id_for(each)}) for each in unnamed)
    return [each for each in named if each.id not in known]


def _both(first: dict[str, Any] | None, second: dict[str, Any] | None) -> dict[str, Any] | None:
    return {"$and": [first, second]} if first and second else first or second


def _best_sentence(passage: str, query: str, language: str) -> str | None:
    """The one with most of the query's words. If none has any, the label is the document's."""
    wanted = {term(word, language) for word in words(query) if not is_stop_word(word, language)}

    def fit(sentence: str) -> tuple[int, int]:
        return len(wanted.intersection(terms(plain_text(sentence), language))), len(sentence)

    sentences = (passage[start:end] for start, end in sentence_spans(passage))
    best = max(sentences, key=fit, default="")
    return best[:_ANSWER_CHARACTERS] if fit(best)[0] else None


def _add(
    connection: sa.Connection,
    collection: CollectionRecord,
    name: str,
    questions: Sequence[LabelledQuestion],
) -> None:
    labels.put(connection, collection, name, questions)
    if labels.sizes(connection, collection).get(name, 0) > limits.QUESTIONS:
        raise Conflict(f"a set holds at most {limits.QUESTIONS:,} questions; start another")


def _taken(
    connection: sa.Connection, collection: CollectionRecord, feedback_id: str
) -> FeedbackRequest:
    if offer := labels.take_offer(connection, collection, feedback_id):
        return offer
    raise NotFound(
        "there is no such feedback; someone may have dealt with it", code="feedback_not_found"
    )
