"""Times reading all instructions as Arrow batches against check(), with the wheel installed: bench-python.py CAPTURE"""

import resource
import sys
import time

import pyarrow
import sqtt

capture = sqtt.open(sys.argv[1])
checking, streaming = [], []
for _ in range(3):
    started = time.perf_counter()
    capture.check()
    checked = time.perf_counter()
    rows = sum(batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(capture.instructions()))
    checking.append(checked - started)
    streaming.append(time.perf_counter() - checked)

print(f"check      {min(checking):.3f} s")
print(f"{rows:,} rows {min(streaming):.3f} s, {min(streaming) / min(checking):.1f} times as long")
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB, with Python and pyarrow")
