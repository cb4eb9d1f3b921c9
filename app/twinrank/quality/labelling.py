"""Keeps a collection's labelled sets, and turns bots' feedback into labels."""

from collections.abc import Sequence

import sqlalchemy as sa

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.errors import Conflict, NotFound
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import Feedback, FeedbackRequest
from twinrank.store import documents, labels
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.text.sentences import sentence_spans

_FEEDBACK_KEPT = 5000
_FEEDBACK_SHOWN = 200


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
        """A question with a known id replaces the old one."""
        with self._database.write() as connection:
            _add(connection, collection, name, questions)

    def remove(self, collection: CollectionRecord, name: str, question_id: str) -> None:
        with self._database.write() as connection:
            if not labels.remove(connection, collection, name, [question_id]):
                raise NotFound(
                    f"the set has no question {question_id!r}", code="question_not_found"
                )

    def offer(self, caller: Caller, collection: CollectionRecord, request: FeedbackRequest) -> None:
        """The passage is not looked up, so the outcome tells nothing about it."""
        principals = sorted(caller.principals(request.principals))
        with self._database.write_rows() as connection:
            offered = request.model_copy(update={"principals": principals})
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
            question = LabelledQuestion.checked(
                **offer.model_dump(include={"query", "filter", "principals", "locales"}),
                id=f"feedback-{feedback_id[:12]}",
                relevant=[document_id],
                answer=max((text[start:end] for start, end in sentence_spans(text)), key=len)[
                    :1000
                ],
                tags=["feedback"],
            )
            _add(connection, collection, name, [question])
        return question

    def dismiss(self, collection: CollectionRecord, feedback_id: str) -> None:
        with self._database.write() as connection:
            _taken(connection, collection, feedback_id)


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
