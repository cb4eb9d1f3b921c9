"""Builds twinrank-client from the server's source files, which lie outside this folder."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludeSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # In a clone, app/ and LICENSE are one folder up. An sdist carries its own.
        here = Path(self.root)
        root = here if (here / "PKG-INFO").exists() else here.parent
        is_sdist = self.target_name == "sdist"
        target = "app/twinrank" if is_sdist else "twinrank"
        for part in self.config["parts"]:
            build_data["force_include"][str(root / "app/twinrank" / part)] = f"{target}/{part}"
        files = build_data["force_include" if is_sdist else "extra_metadata"]
        files[str(root / "LICENSE")] = "LICENSE"
