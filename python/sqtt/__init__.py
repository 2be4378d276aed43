"""Reads AMD GPU thread traces, and captures of marked CPU programs.

    import pandas, sqtt

    capture = sqtt.open("capture", kernel="gemm")
    capture.explain()["kernels"][0]["findings"]
    pandas.DataFrame.from_arrow(capture.instructions())

For scopes in Triton kernels, see `sqtt.triton`.
"""

from ._capture import Capture, Options, Table, Trace, open
from ._native import VERSION as __version__
from ._native import CaptureWarning, Error

__all__ = ["Capture", "CaptureWarning", "Error", "Options", "Table", "Trace", "__version__", "open"]
