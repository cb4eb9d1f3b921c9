"""A folder that is loaded with `twinrank ingest`, for the tests of loading."""

import json

from tests.support import ok


class Source:
    def __init__(self, site, cli, folder, **settings):
        self.kb, self.cli, self.folder = site.collection(**settings), cli, folder

    def write(self, **files):
        """`a__b_md` is the file `a/b.md`."""
        for name, text in files.items():
            path = self.folder / name.replace("__", "/").replace("_", ".")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def load(self, *options, status=0, folder=None):
        arguments = folder or self.folder, "-c", self.kb.name, "--json", *options
        return json.loads(self.cli("ingest", *arguments, status=status).out)

    def sync(self, *options, **where):
        return self.load("--sync", *options, **where)

    def upload(self, name, text, wait=True, **form):
        route, files = f"{self.kb.path}/files", {"file": (name, text)}
        return self.kb.http.post(route, files=files, data=form, params={"wait": wait})

    def documents(self):
        page = ok(self.kb.http.get(f"{self.kb.path}/documents"))
        return {each["id"]: each for each in page["documents"]}

    def rules(self):
        return {key: each["access"] for key, each in self.documents().items()}

    def finds(self, word, *principals):
        return self.kb.ids(word, mode="sparse", rerank=False, principals=principals, limit=50)


def zendesk_export(*articles, **paging):
    usual = {"locale": "en-us", "body": "<p>Hi</p>", "user_segment_id": None}
    return json.dumps({"articles": [usual | each for each in articles], **paging})
