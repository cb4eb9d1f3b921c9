"""Routes for evaluations, tuning and content audits."""

from fastapi import APIRouter

from twinrank.api.guards import CollectionName, TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.audit import AuditRequest
from twinrank.domain.evaluation import EvaluationRequest, TuningRequest
from twinrank.domain.jobs import Job
from twinrank.quality.audit.job import AUDIT, AuditParams
from twinrank.quality.jobs import EVALUATION, TUNING

router = APIRouter(
    prefix="/collections/{collection}", tags=["Quality"], dependencies=needs(Action.REVIEW)
)


@router.post("/evaluations", status_code=202)
def evaluate(
    service: TheService, caller: TheCaller, collection: CollectionName, request: EvaluationRequest
) -> Job:
    """Measures each stage and finds which lost each miss. The job's result is the evaluation."""
    return service.quality.submit(EVALUATION, caller, collection, request)


@router.post("/tunings", status_code=202)
def tune(
    service: TheService, caller: TheCaller, collection: CollectionName, request: TuningRequest
) -> Job:
    """Looks for better settings. The job's result is a proposal; nothing is changed."""
    return service.quality.submit(TUNING, caller, collection, request)


@router.post("/audits", status_code=202)
def audit(
    service: TheService,
    caller: TheCaller,
    collection: CollectionName,
    request: AuditRequest | None = None,
) -> Job:
    """Looks for faults in the content. The job's result lists them, worst first."""
    params = AuditParams(caller=caller, request=request or AuditRequest())
    return service.jobs.submit(
        service.collections.record(collection), AUDIT, params.model_dump(mode="json")
    )
