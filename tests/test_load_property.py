"""Whatever is loaded, moved, patched, cancelled or restored, restricted text stays restricted.

Each text has a marker, a word that nothing else has, and keeps it through every edit and copy.
"""

import itertools
import random
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support import EmbedderTap, ok, serving

STAFF = {"allow": ["staff"]}
FOLDER_RULE = "--folder-access", 'internal={"allow": ["staff"]}'
FOLDERS = ["", "internal/", "internal/deep/", "guides/"]
PUBLIC = ["start.md", "guides/start.md"]
WORDS = [
    a + b for a in "ba ko mi su te lo ra ne".split() for b in "dan fel gor hix jun pam".split()
]
FRONT_MATTER = ["", "", "", "---\naccess: {allow: [staff]}\n---\n", "---\naccess: {}\n---\n"]
STEPS = 45


@dataclass
class Text:
    marker: str
    words: list[str]
    front_matter: str

    def __str__(self):
        return f"{self.front_matter}{self.marker} {' '.join(self.words)}\n"


class Day:
    """A user's folder and server, beside what a stranger must and must not find."""

    def __init__(self, seed, cli, tmp_path, monkeypatch, servers):
        self.rng, self.cli, self.tmp = random.Random(seed), cli, tmp_path
        self.monkeypatch, self.servers = monkeypatch, servers
        self.numbers, self.log = itertools.count(), []
        self.root, self.files = tmp_path / "kb", {}
        self.secret, self.public, self.copied = set(), set(), set()
        self.has_rule = False
        self.start(tmp_path / "data")
        self.kb = self.site.collection(name="kb")
        for folder in FOLDERS:
            self.write(f"{folder}start.md", self.new_text(""))
        # These stay where they are, so that hiding everything cannot pass.
        self.public = {self.files.pop(name).marker for name in PUBLIC}
        self.files.pop("internal/start.md")
        self.ingest(self.root, *FOLDER_RULE)

    def start(self, data_dir):
        self.site = self.servers.enter_context(serving(data_dir))
        self.tap = EmbedderTap(self.site, self.monkeypatch)
        self.monkeypatch.setenv("TWINRANK_DATA_DIR", str(data_dir))

    def new_text(self, front_matter=None):
        front_matter = self.rng.choice(FRONT_MATTER) if front_matter is None else front_matter
        # Long enough to be known for a copy after a day's edits.
        return Text(f"zq{next(self.numbers)}x", self.rng.choices(WORDS, k=60), front_matter)

    def new_name(self):
        return f"{self.rng.choice(FOLDERS)}page{next(self.numbers)}.md"

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(str(text))
        self.files[name] = text
        self.log.append((name, text.marker, text.front_matter))

    def remove(self, name):
        (self.root / name).unlink()
        return self.files.pop(name)

    def some_file(self):
        if not self.files:
            self.add()
        return self.rng.choice(sorted(self.files))

    def edited(self, text):
        words = list(text.words)
        words[self.rng.randrange(len(words))] = self.rng.choice(WORDS)
        # Dropping the front matter opens nothing.
        return Text(text.marker, words, text.front_matter if self.rng.random() < 0.7 else "")

    def holders(self, marker):
        stored = ok(self.kb.http.get(f"{self.kb.path}/documents", params={"limit": 1000}))
        return [each for each in stored["documents"] if marker in each["text"].split()]

    def ingest(self, path, *flags):
        self.log.append((path.relative_to(self.tmp).as_posix(), *flags))
        self.cli("ingest", path, "-c", self.kb.name, *flags, status=None)
        self.has_rule |= FOLDER_RULE[0] in flags
        for name, text in self.files.items():
            is_restricted = "allow" in text.front_matter or (self.has_rule and "internal" in name)
            # Restricting one of two open copies says nothing of the other.
            is_alone = text.marker not in self.copied
            if (self.root / name).is_relative_to(path) and is_restricted and is_alone:
                self.secret.add(text.marker)

    def upload(self, name, text, wait=True, **form):
        self.log.append((name, text.marker, form))
        route, files = f"{self.kb.path}/files", {"file": (name, str(text))}
        return self.kb.http.post(route, files=files, data=form, params={"wait": wait})

    # The steps

    def add(self):
        self.write(self.new_name(), self.new_text())

    def edit(self):
        name = self.some_file()
        self.write(name, self.edited(self.files[name]))

    def delete(self):
        self.remove(self.some_file())

    def rename(self):
        name = self.some_file()
        text = self.remove(name)
        elsewhere = self.rng.choice(FOLDERS) + name.rpartition("/")[2]
        elsewhere = self.new_name() if elsewhere in PUBLIC else elsewhere
        target = self.rng.choice([self.new_name(), elsewhere, *sorted(self.files)[:1]])
        self.log.append((name, target))
        if target in self.files:  # Its old place may keep an open copy until the next sync.
            self.copied |= {text.marker} - self.secret
        self.write(target, self.rng.choice([text, self.edited(text)]))

    def copy(self):
        name = self.some_file()
        text = self.files[name]
        self.copied |= {text.marker} - self.secret
        self.write(
            self.rng.choice([self.new_name(), name.replace(".md", " (1).md")]), self.edited(text)
        )

    def move_the_folder(self):
        self.root = self.root.rename(self.tmp / f"kb{next(self.numbers)}")
        self.sync() if self.rng.random() < 0.5 else None

    def load(self):
        self.ingest(self.root, *self.rng.choice([(), (), FOLDER_RULE]))

    def sync(self):
        self.ingest(self.root, "--sync", "--yes", *self.rng.choice([(), (), FOLDER_RULE]))

    def load_one_file(self):
        self.ingest(self.root / self.some_file())

    def load_a_subfolder(self):
        self.ingest(
            self.root / self.rng.choice(FOLDERS[1:]), *self.rng.choice([(), ("--sync", "-y")])
        )

    def upload_a_correction(self):
        name = self.some_file()
        text, base = self.edited(self.files[name]), name.rpartition("/")[2]
        self.copied |= {text.marker} - self.secret
        self.upload(self.rng.choice([base, base.replace(".md", " (1).md")]), text)

    def upload_for_staff(self):
        text, name = self.new_text(""), f"memo{next(self.numbers)}.md"
        ok(self.upload(name, text, access='{"allow": ["staff"]}'))
        self.secret.add(text.marker)
        ok(self.upload(self.rng.choice([name, f"new {name}"]), self.edited(text)))

    def patch(self):
        marker = self.files[self.some_file()].marker
        rule = self.rng.choice([STAFF, {"deny": ["temp"]}, {"require": ["staff"]}])
        if marker not in self.copied:
            for each in self.holders(marker):
                self.kb.patch(each["id"], access=rule)
                self.secret.add(marker)

    def cancel(self):
        text, name = self.new_text(""), f"memo{next(self.numbers)}.md"
        if self.rng.random() < 0.5:
            ok(self.upload(name, self.new_text("")))
        with self.tap.held():
            first = ok(self.upload(name, text, wait=False, access='{"allow": ["staff"]}'), 202)
            second = ok(self.upload(name, self.edited(text), wait=False), 202)
            ok(self.kb.http.delete(f"/v1/jobs/{first['id']}"))
        self.site.finished(second)
        self.secret.add(text.marker)

    def export_and_load_elsewhere(self):
        file = self.tmp / f"export{next(self.numbers)}.jsonl"
        self.cli("export", "-c", self.kb.name, file)
        # An export has the documents that exist, and nothing of the deleted ones or of the source.
        self.secret = {marker for marker in self.secret if self.holders(marker)}
        self.kb, self.has_rule = self.site.collection(), False
        self.cli("ingest", file, "-c", self.kb.name)

    def back_up_and_restore(self):
        number = next(self.numbers)
        self.cli("backup", self.tmp / f"backup{number}")
        self.servers.close()
        self.monkeypatch.setenv("TWINRANK_DATA_DIR", str(self.tmp / f"data{number}"))
        self.cli("restore", self.tmp / f"backup{number}")
        self.start(self.tmp / f"data{number}")
        self.kb = self.site.collection(name=self.kb.name)

    def check(self):
        def found(markers):
            for some in (sorted(markers)[at : at + 20] for at in range(0, len(markers), 20)):
                reply = self.kb.search(" ".join(some), mode="sparse", rerank=False, limit=100)
                yield from (hit["text"].split()[0] for hit in reply["results"])

        leaked, lost = set(found(self.secret)) & self.secret, self.public - set(found(self.public))
        holders = [each["id"] for marker in leaked for each in self.holders(marker)]
        assert not leaked | lost, "\n".join(map(str, [*self.log, leaked, holders, lost]))


COMMON = [
    *[Day.add, Day.edit, Day.rename, Day.load, Day.sync, Day.load_one_file, Day.patch] * 3,
    *[Day.delete, Day.copy, Day.load_a_subfolder, Day.upload_a_correction] * 2,
    *[Day.move_the_folder, Day.upload_for_staff, Day.cancel],
]


@pytest.mark.parametrize("seed", [0, 15, 26])
def test_no_sequence_of_loads_opens_restricted_text(cli, tmp_path, monkeypatch, seed):
    monkeypatch.setenv("TWINRANK_CONFIG_DIR", str(tmp_path / "config"))
    with ExitStack() as servers:
        day = Day(seed, cli, tmp_path, monkeypatch, servers)
        steps = day.rng.choices(COMMON, k=STEPS)
        for rare in (Day.export_and_load_elsewhere, Day.back_up_and_restore):
            steps.insert(day.rng.randrange(STEPS // 3, STEPS), rare)
        for step in [*steps, Day.sync]:
            day.log.append(step.__name__)
            step(day)
            day.check()
        assert day.secret, "the steps restricted nothing"
