import pytest

from twinrank.domain.errors import InvalidRequest
from twinrank.quality.labels import parse_questions

SHEET = 'id,query,relevant,tags\n1,"Où est ma commande, déjà payée ?",a;b,x\n2,penguins,,\n'


def read(data, name="q.csv"):
    questions = parse_questions(name, data.encode() if isinstance(data, str) else data)
    return [(each.id, each.query, each.relevant, each.tags) for each in questions]


@pytest.mark.parametrize(
    "saved",
    [
        SHEET,
        SHEET.encode("utf-16"),
        SHEET.encode("utf-8-sig"),
        SHEET.replace("\n", "\r\n\r\n"),
        "Support questions\n\n" + SHEET,
        SHEET.replace("query,relevant", "Question, Relevant IDs"),
        'id;query;relevant;tags\n1;Où est ma commande, déjà payée ?;"a;b";x\n;;;\n2;penguins;;\n',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == [
        ("1", "Où est ma commande, déjà payée ?", {"a": 1, "b": 1}, ["x"]),
        ("2", "penguins", {}, []),
    ]


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("q.csv", "query,notes\na,b\n", "query and relevant"),
        ("q.csv", "query,relevant\na, b,c\n", "row 2 has more cells"),
        ("q.csv", 'query,relevant\n"a,b\nc,d\n', "quotes"),
        ("q.csv", "query,relevant,filter\na,b,{\n", "row 2"),
        ("q.xlsx", "not a workbook", "damaged"),
        ("q.jsonl", '{"query": "a", "relevent": []}', "line 1"),
    ],
)
def test_a_bad_file_names_its_cause(name, text, named):
    with pytest.raises(InvalidRequest, match=named):
        read(text, name)


@pytest.mark.parametrize(
    ("locales", "history"),
    [("en-GB;en", "Hello, Ana;I paid"), ("en-GB, en", '[""Hello, Ana"", ""I paid""]')],
)
def test_a_sheet_may_have_every_field_of_a_search(locales, history):
    sheet = f'query,relevant,locales,history\nrefund,a,"{locales}","{history}"\n'
    [question] = parse_questions("q.csv", sheet.encode())
    assert (question.locales, question.history) == (["en-GB", "en"], ["Hello, Ana", "I paid"])
