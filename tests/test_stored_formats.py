"""A data dir written by each release opens whole. The folders in `stored` are never rewritten."""

import shutil

from tests.support import EVERY_PATH, ROOT, Collection, EmbedderTap, bearer, ok, serving

STAFF_KEY = "twr_R4WAi3u7dG358ShR_Nmd4QlNvPYlhJDMW2soZ0cBvtg"  # Known to that store alone.


def test_the_first_format_opens_whole(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/0.1", tmp_path / "data")
    with serving(tmp_path / "data") as site:
        kb, tap = Collection(site, "kb"), EmbedderTap(site, monkeypatch)
        stored = kb.get("refunds")
        assert stored["text"] == "# Refunds\n\nRefunds take five days."
        assert stored["metadata"] == {"plan": "pro", "days": 5}
        assert stored["url"] == "https://example.com/refunds"
        for path in EVERY_PATH:
            assert kb.ids("refund", **path) == ["refunds"]
            assert sorted(kb.ids("refund", bearer(STAFF_KEY), **path)) == ["limits", "refunds"]
        [label] = ok(site.http.get(f"{kb.path}/labels/default"))["questions"]
        assert label["query"] == "how long do refunds take"
        assert tap.texts == []
