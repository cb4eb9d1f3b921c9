import subprocess
import sys
from pathlib import Path

from tests.support import doc, serving
from twinrank.domain.errors import Unavailable
from twinrank.models.cache import ModelCache

CHECKS = "not_a_server_error," + ",".join(
    f"{each}_conformance" for each in ("status_code", "content_type", "response_schema")
)


def unknown_model(*_):
    raise Unavailable("there is no such model")


def test_schemathesis_finds_no_crash_and_no_reply_outside_the_schema(tmp_path, monkeypatch):
    with serving(tmp_path / "data") as site:
        site.service.warm_up()
        site.collection(doc("store/returns", "Refunds take five days"), name="demo")
        (tmp_path / "schemathesis.toml").write_text('[parameters]\ncollection = "demo"\n')
        # It makes up names of models, and none of those may be asked of the hub.
        monkeypatch.setattr(ModelCache, "_prepare", unknown_model)
        skipped = ["delete_collection"]
        run = subprocess.run(
            [
                *(
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    f"{site.url}/openapi.json",
                ),
                *("--header", f"Authorization: Bearer {site.admin_key}", "--checks", CHECKS),
                *("--phases", "examples,fuzzing", "--max-examples", "40", "--seed", "0"),
                *(word for name in skipped for word in ("--exclude-operation-id", name)),
            ],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    assert run.returncode == 0, run.stdout[-6000:]
