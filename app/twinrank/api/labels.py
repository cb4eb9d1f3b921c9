"""Routes for labelled sets and feedback."""

from typing import Annotated

from fastapi import APIRouter, Path

from twinrank.api.documents import IdInPath
from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import (
    Acceptance,
    FeedbackList,
    FeedbackRequest,
    LabelledSets,
    NewQuestions,
    Questions,
)
from twinrank.domain.shapes import NAME_PATTERN, Reply

router = APIRouter(prefix="/collections/{collection}", tags=["Labels"])

SetName = Annotated[
    str, Path(pattern=NAME_PATTERN, openapi_examples={"default": {"value": "default"}})
]

_REVIEW = needs(Action.REVIEW)


@router.get("/labels", dependencies=_REVIEW)
def list_sets(service: TheService, collection: CollectionName) -> LabelledSets:
    """The collection's labelled sets."""
    return LabelledSets(sets=service.labelling.sets(service.collections.record(collection)))


@router.post("/labels/{name}", dependencies=_REVIEW)
def add_questions(
    service: TheService, collection: CollectionName, name: SetName, added: NewQuestions
) -> LabelledSets:
    """Creates the set if needed. A question with an existing id replaces that question."""
    record = service.collections.record(collection)
    service.labelling.add(record, name, added.questions)
    return LabelledSets(sets=service.labelling.sets(record))


@router.get("/labels/{name}", dependencies=_REVIEW, response_model_exclude_defaults=True)
def get_set(service: TheService, collection: CollectionName, name: SetName) -> Questions:
    """Its questions, in the shape that an evaluation takes."""
    return Questions(
        questions=service.labelling.questions(service.collections.record(collection), name)
    )


@router.delete("/labels/{name}/{id:text}", status_code=204, dependencies=_REVIEW)
def remove_question(
    service: TheService, collection: CollectionName, name: SetName, id: IdInPath
) -> None:
    """Removing a set's last question removes the set."""
    service.labelling.remove(service.collections.record(collection), name, id)


@router.post("/feedback", dependencies=needs(Action.SEARCH))
def offer_feedback(
    service: TheService, caller: TheCaller, collection: CollectionName, request: FeedbackRequest
) -> Reply:
    """Offers a label. Nothing changes until a reviewer accepts it."""
    service.labelling.offer(caller, service.collections.record(collection), request)
    return Reply()


@router.get("/feedback", dependencies=_REVIEW)
def list_feedback(service: TheService, collection: CollectionName) -> FeedbackList:
    """The most recent feedback that awaits review."""
    return FeedbackList(feedback=service.labelling.feedback(service.collections.record(collection)))


@router.post("/feedback/{id}/accept", dependencies=_REVIEW)
def accept_feedback(
    service: TheService, collection: CollectionName, id: str, acceptance: Acceptance
) -> LabelledQuestion:
    """Adds it to a labelled set, with the sentence that best fits the query as the answer."""
    return service.labelling.accept(service.collections.record(collection), id, acceptance.set)


@router.delete("/feedback/{id}", status_code=204, dependencies=_REVIEW)
def dismiss_feedback(service: TheService, collection: CollectionName, id: str) -> None:
    """Discards the feedback without adding a label."""
    service.labelling.dismiss(service.collections.record(collection), id)
