"""A lit test format that runs each test once for each generation of GPU."""

import re
from pathlib import Path
from typing import Any

import lit.formats  # type: ignore[import-not-found,import-untyped,unused-ignore]
import lit.TestRunner  # type: ignore[import-not-found,import-untyped,unused-ignore]

GPUS = "gfx942 gfx1100 gfx1201"


class EachGpu(lit.formats.ShTest):  # type: ignore[misc,unused-ignore]
    """Sets `%{gpu}`, and `%{GPU}` for check prefixes. A line `GPUS: ...` in a test names other GPUs."""

    def execute(self, test: Any, lit_config: Any) -> Any:
        named = re.search(r"GPUS: (.*)", Path(test.getSourcePath()).read_text(encoding="utf-8"))
        for gpu in (named[1] if named else GPUS).split():
            names = [("%{gpu}", gpu), ("%{GPU}", gpu.upper())]
            result = lit.TestRunner.executeShTest(test, lit_config, False, names)
            if result.code.isFailure:
                break
        return result
