"""The numbers that were fitted to data. `python -m bench.fit` writes the two files beside this."""

from pathlib import Path

from pydantic import BaseModel

NUMBERS_FILE = Path(__file__).with_name("numbers.json")
ALIGNMENT_FILE = Path(__file__).with_name("alignment.npy")

Weights = dict[str, float]
"""A linear model, by the names of its features."""


class Alignment(BaseModel):
    """The two models that `ALIGNMENT_FILE` maps between, each as `name@revision`."""

    source: str
    target: str
    query_gain: float
    """Moves a query away from the mean vector, which would favour the most ordinary passages."""
    related: float
    """With `unrelated`, as in a model's card: for a mapped query and the target's passages."""
    unrelated: float
    both_related: float
    """With `both_unrelated`, the same for passages that were mapped too."""
    both_unrelated: float


class Ranking(BaseModel):
    usual_bm25: float
    """An answer's BM25 score is about this many times the square root of the query's total IDF."""
    logit_weight: float
    logit_temperature: float
    """With `logit_weight`, it puts the reranker's logits on the scale of retrieval's scores."""
    multilingual_logit_weight: float
    multilingual_logit_temperature: float
    multilingual_dense_weight: float
    """The weight in fusion of an embedder that is multilingual, where an English one has 1."""
    cross_language_sparse_weight: float
    """That of BM25, for a query in a language that no passage has."""
    new_subject_boost: float
    """For the words of a follow-up such as "and on iPhone?"."""
    story_question_boost: float
    """For the words of the question that a story leads up to."""


class Fitted(BaseModel):
    alignment: Alignment
    ranking: Ranking
    relevance: dict[str, Weights]
    """A logistic model for each kind of evidence; see `search/evidence.py`."""
    intents: dict[str, Weights]


FITTED = Fitted.model_validate_json(NUMBERS_FILE.read_bytes())
