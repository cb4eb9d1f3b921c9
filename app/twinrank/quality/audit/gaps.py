"""Questions that nothing answers, grouped by topic."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sklearn.cluster import AgglomerativeClustering

from twinrank.domain.audit import Excerpt, Finding
from twinrank.models.base import Embedder

_MOST_QUESTIONS = 2000
_SHOWN = 8


def find_gaps(unanswered: Sequence[str], embedder: Embedder) -> Iterator[Finding]:
    asked = dict(Counter(unanswered).most_common(_MOST_QUESTIONS))
    questions = list(asked)
    labels = [0] * len(questions)
    if len(questions) > 1:
        # Questions share a topic if they are as similar as a question and its answer usually are.
        clustering = AgglomerativeClustering(
            None, metric="cosine", linkage="average", distance_threshold=1 - embedder.card.related
        )
        labels = clustering.fit_predict(embedder.embed_passages(questions)).tolist()
    topics = defaultdict(list)
    for label, question in zip(labels, questions, strict=True):
        topics[label].append(question)
    for topic in topics.values():
        times = sum(asked[question] for question in topic)
        yield Finding(
            kind="unanswered",
            severity=1 - 0.6 / times**0.5,
            summary=f"Nothing answers this topic. Times asked: {times}.",
            evidence=[Excerpt(text=question[:400]) for question in topic[:_SHOWN]],
        )
