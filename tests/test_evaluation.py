import json
import math

import pytest
from sklearn.metrics import roc_auc_score

from tests.support import doc, ok, problem
from twinrank import demo as knowledge_base
from twinrank.domain.evaluation import Evaluation, LabelledQuestion
from twinrank.quality import regression
from twinrank.quality.reports import render


def evaluate(kb, *questions, **fields):
    numbered = [{"id": f"q{n}", **question} for n, question in enumerate(questions)]
    job = ok(kb.http.post(f"{kb.path}/evaluations", json={"questions": numbered, **fields}), 202)
    finished = kb.site.finished(job)
    assert finished["status"] == "succeeded", finished
    return finished["result"]


def outcomes(evaluation):
    return [question["outcome"] for question in evaluation["questions"]]


def test_the_runs_are_what_a_search_returns(demo):
    query, grades = "get my money back", {"store/returns": 2, "store/damaged-or-wrong-item": 1}
    evaluation = evaluate(demo, {"query": query, "relevant": grades})
    paths = {"sparse": "sparse", "dense": "dense", "fused": "hybrid", "reranked": "hybrid"}
    for run, mode in paths.items():
        fields = {"mode": mode, "rerank": run == "reranked", "limit": 20}
        passages = demo.ids(query, **fields)
        top = list(dict.fromkeys(passages))[:10]
        first = next((n for n, each in enumerate(top, 1) if each in grades), math.inf)
        gain = sum(grades.get(each, 0) / math.log2(n + 1) for n, each in enumerate(top, 1))
        assert evaluation["runs"][run] == pytest.approx(
            {
                "ndcg@10": gain / (2 + 1 / math.log2(3)),
                "recall@cutoff": len(grades.keys() & set(passages)) / 2,
                "precision@5": len(grades.keys() & set(top[:5])) / 5,
                "mrr@10": 1 / first,
            }
        )
        rank = next((n for n, each in enumerate(passages, 1) if each in grades), None)
        assert evaluation["questions"][0]["ranks"][run] == rank


def test_every_miss_is_attributed(site):
    kb = site.collection(
        *(
            doc(f"near{n}", f"Reset your password from the sign-in page, step {n}")
            for n in range(8)
        ),
        doc("weak", "A password is mentioned in this note on gardening"),
        doc("far", "Tulips flower in spring"),
        doc("hidden", "Reset a password", access={"allow": ["staff"]}),
    )

    def ask(*relevant, **fields):
        return {"query": "reset my password", "relevant": list(relevant), **fields}

    evaluation = evaluate(
        kb,
        ask("hidden", principals=["staff"]),
        ask("weak"),
        ask("far"),
        ask("hidden"),
        ask("gone"),
        overrides={"retrieval": {"depth": 9}},
    )
    expected = ["found", "lost_in_rerank", "missed_by_both", "filtered_out", "not_in_corpus"]
    assert outcomes(evaluation) == expected
    assert [bool(q["broken_label"]) for q in evaluation["questions"]] == [False] * 4 + [True]
    assert outcomes(evaluate(kb, ask("weak"), overrides={"rerank": {"depth": 5}})) == [
        "lost_in_fusion"
    ]


def test_an_answer_makes_the_label_a_passages_and_an_edit_breaks_it(site):
    sections = [
        "## Refunds\n\n" + "Refunds take five days. " * 60,
        "## Parking\n\n" + "Park in lot B. " * 60,
    ]
    kb = site.collection(doc("a", "\n\n".join(sections)))
    asked = [
        {"query": "how long do refunds take", "relevant": ["a"], "answer": answer}
        for answer in ("take  FIVE days", "lot B", "take nine days")
    ]
    right, other, broken = evaluate(kb, *asked)["questions"]
    assert (right["ranks"]["reranked"], other["ranks"]["reranked"]) == (1, 2)
    assert (right["ndcg"], broken["ndcg"]) == (1, 0)
    assert "contains the answer" in broken["broken_label"]


def test_served_and_wrong_are_what_searches_return(demo):
    asked = [
        {"query": "ORA-01555", "relevant": ["analytics/ora-01555-snapshot-too-old"]},
        # The article is right, whichever passage is returned.
        {"query": "reset my password", "relevant": ["account/password-reset"], "answer": "absent"},
        {"query": "reset my password", "relevant": ["store/returns"]},
        {"query": "download an invoice", "relevant": []},
        {"query": "how do penguins sleep", "relevant": ["sync/iphone"]},
    ]
    replies = [demo.search(each["query"]) for each in asked]
    assert [reply["answerable"] for reply in replies] == [True] * 4 + [False]
    evaluation = evaluate(demo, *asked)
    verdicts = evaluation["verdicts"]
    assert (verdicts["served"]["value"], verdicts["wrong"]["value"]) == (2 / 4, 2 / 4)
    assert verdicts["wrong"]["interval"] == pytest.approx([0.0676, 0.9324], abs=1e-4)
    right = [each["has_right_article"] for each in evaluation["questions"]]
    confidences = [reply["confidence"] for reply in replies]
    assert verdicts["auroc"]["value"] == pytest.approx(roc_auc_score(right, confidences))
    for point in verdicts["curve"]:
        assert point["answerable"] == sum(each >= point["threshold"] for each in confidences)
    assert "50% of the answerable replies were wrong: 1 to" in " ".join(evaluation["advice"])


def test_paraphrases_do_not_narrow_an_interval(demo):
    question = {"query": "ORA-01555", "relevant": ["analytics/ora-01555-snapshot-too-old"]}
    once, often = (evaluate(demo, *[question] * n)["verdicts"]["wrong"] for n in (1, 4))
    assert once == often == {"value": 0, "interval": [0, pytest.approx(0.975)]}


def test_a_report_from_the_first_release_loads_and_is_a_baseline(demo):
    question = {"query": "ORA-01555", "relevant": ["analytics/ora-01555-snapshot-too-old"]}
    report = evaluate(demo, question)
    new = Evaluation.model_validate(report)
    del report["verdicts"], report["questions"][0]["has_right_article"]
    old = Evaluation.model_validate(report)
    assert "Served" not in render("evaluation", old)
    assert old.wrong_replies == []
    compared = regression.check([LabelledQuestion(id="q0", **question)], old, new).abstention
    assert (compared.before, compared.after) == (1, 1)


def test_only_unanswerable_questions_still_evaluate(demo):
    evaluation = evaluate(demo, {"query": "how do penguins sleep", "relevant": []})
    assert evaluation["abstention"] == {"answered": None, "escalated": 1}
    assert [evaluation["verdicts"][name] for name in ("served", "wrong", "auroc")] == [None] * 3
    assert "Label 20 or more" in evaluation["advice"][0]


def test_it_says_when_one_retriever_is_enough(site):
    animals = (
        "ant bat cat dog eel fox gnu hen ibis jay kiwi lion mole newt owl pig ram seal toad wolf"
    )
    kb = site.collection(*(doc(name, f"Feeding the {name}") for name in animals.split()))
    asked = [{"query": name, "relevant": [name]} for name in animals.split()]
    assert evaluate(kb, *asked, overrides={"rerank": {"enabled": False}})["advice"][0].startswith(
        "One retriever is enough here"
    )


def test_the_command_reports_on_the_demo(cli, demo, tmp_path):
    questions = tmp_path / "questions.jsonl"
    hostile = {"id": "<b>", "query": "<script>alert(1)</script>", "relevant": ["gone"]}
    questions.write_text(knowledge_base.QUESTIONS.read_text() + json.dumps(hostile))
    page = tmp_path / "report.html"
    report = json.loads(
        cli("eval", "-c", "demo", "--questions", questions, "--json", "--html", page).out
    )
    low, high = report["intervals"]["reranked"]["ndcg@10"]
    assert 0.75 < low < report["runs"]["reranked"]["ndcg@10"] < high
    assert sum(part["questions"] for part in report["by_kind"].values()) == 61
    assert report["by_tag"]["code"]["runs"]["reranked"]["mrr@10"] > 0.9
    html = page.read_text()
    assert "&lt;script&gt;" in html
    low, high = report["verdicts"]["auroc"]["interval"]
    assert 0.5 < low < report["verdicts"]["auroc"]["value"] < high <= 1
    assert f"Served {report['verdicts']['served']['value']:.3f}" in html
    assert html.count("<circle") > 10
    assert not [text for text in ("<script", "src=", "href=") if text in html]


def test_a_beir_folder_is_loaded_and_evaluated(cli, tmp_path):
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n7\t007\t1\n")
    (tmp_path / "corpus.jsonl").write_text('{"_id": "007", "title": "", "text": "Refunds"}')
    (tmp_path / "queries.jsonl").write_text('{"_id": "7", "text": "refund"}')
    assert "1 documents" in cli("ingest", tmp_path, "-c", "beir").out
    assert "1.000" in cli("eval", "-c", "beir", "--questions", tmp_path).out


def test_a_bad_request_is_refused_at_once(site, demo):
    question = {"id": "q", "query": "x", "relevant": []}
    path = f"{demo.path}/evaluations"
    problem(site.http.post(path, json={"questions": [question] * 2}), 422)
    problem(site.http.post(path, json={"questions": [question], "profile": "absent"}), 404)
    problem(site.http.post(path, json={"questions": [question]}, headers=site.key("write")), 403)
