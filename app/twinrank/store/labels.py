"""Labelled sets and feedback."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import FeedbackRequest
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.rows import insert_rows
from twinrank.store.schema import feedback, labels


def _in_set(collection: CollectionRecord, name: str) -> sa.ColumnElement[bool]:
    return sa.and_(labels.c.collection_id == collection.id, labels.c.set_name == name)


def sizes(connection: sa.Connection, collection: CollectionRecord) -> dict[str, int]:
    select = sa.select(labels.c.set_name, sa.func.count()).where(
        labels.c.collection_id == collection.id
    )
    rows = connection.execute(select.group_by(labels.c.set_name).order_by(labels.c.set_name))
    return dict(rows.all())


def questions(
    connection: sa.Connection, collection: CollectionRecord, name: str
) -> list[LabelledQuestion]:
    select = sa.select(labels.c.question).where(_in_set(collection, name)).order_by(labels.c.id)
    return list(map(LabelledQuestion.model_validate, connection.scalars(select)))


def put(
    connection: sa.Connection,
    collection: CollectionRecord,
    name: str,
    added: Sequence[LabelledQuestion],
) -> None:
    by_id = {each.id: each.model_dump(mode="json") for each in added}
    remove(connection, collection, name, list(by_id))
    rows = [{"set_name": name, "id": key, "question": each} for key, each in by_id.items()]
    insert_rows(connection, collection, labels, rows)


def remove(
    connection: sa.Connection, collection: CollectionRecord, name: str, ids: Sequence[str]
) -> int:
    delete = labels.delete().where(_in_set(collection, name))
    return sum(
        connection.execute(delete.where(labels.c.id.in_(some))).rowcount for some in slices(ids)
    )


def offer(
    connection: sa.Connection,
    collection: CollectionRecord,
    actor: str,
    request: FeedbackRequest,
    keep: int,
) -> None:
    """Only the latest `keep` are kept."""
    entry = {"id": uuid.uuid4().hex, "at": datetime.now(UTC), "offer": request.model_dump()}
    connection.execute(feedback.insert().values(collection_id=collection.id, actor=actor, **entry))
    ours = feedback.c.collection_id == collection.id
    oldest = (
        sa.select(feedback.c.at).where(ours).order_by(feedback.c.at.desc()).offset(keep).limit(1)
    )
    connection.execute(feedback.delete().where(ours, feedback.c.at <= oldest.scalar_subquery()))


def offers(
    connection: sa.Connection, collection: CollectionRecord, limit: int | None = None
) -> Sequence[sa.Row[Any]]:
    select = sa.select(feedback).where(feedback.c.collection_id == collection.id)
    return connection.execute(select.order_by(feedback.c.at.desc()).limit(limit)).all()


def take_offer(
    connection: sa.Connection, collection: CollectionRecord, feedback_id: str
) -> FeedbackRequest | None:
    this = feedback.delete().where(
        feedback.c.collection_id == collection.id, feedback.c.id == feedback_id
    )
    taken = connection.scalar(this.returning(feedback.c.offer))
    return None if taken is None else FeedbackRequest.model_validate(taken)
