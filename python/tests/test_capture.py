"""The module against the command, and as a guest in its interpreter."""

import contextlib
import html
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pytest
import sqtt
from conftest import generate

TABLES = ["instructions", "waves", "spans", "sites", "dispatches"]
PROJECT = Path(__file__).parents[2]
EXAMPLE = PROJECT / "examples/many_ranks.py"


@pytest.mark.parametrize("name", ["check", "report", "explain", "stats", "trip"])
def test_answers_are_the_commands(name, whole, command):
    answer = getattr(sqtt.open(whole), name)()
    assert answer == command(name, whole)
    assert answer["schema_version"] == 1


def test_options_are_the_commands(whole, command):
    expected = command("report", whole, "--engine=1", "--frames=none", "--dispatch=1")
    assert sqtt.open(whole, engine=1, frames="none", dispatch=[1]).report() == expected
    assert sqtt.open(whole, engine=0).report(engine=[1], frames="none") == expected != command("report", whole)

    expected = command("report", whole, "--loops=all", "--scope=all=kernel.cl:1-99", "--sort=calls", "--top=3")
    assert sqtt.open(whole, loops="all").report(scope={"all": "kernel.cl:1-99"}, sort="calls", top=3) == expected

    assert sqtt.open(whole).explain(top=1) == command("explain", whole, "--top=1") != command("explain", whole)

    assert sqtt.open(whole).trip(trip=3, simd=1) == command("trip", whole, "--trip=3", "--simd=1")

    described = subprocess.run([os.environ["SQTT"], "check", "--help"], capture_output=True, text=True, check=True)
    flags = set(re.findall(r"^ +--([a-z-]+)", described.stdout, re.MULTILINE)) - {"json"}
    assert {flag.replace("-", "_") for flag in flags} == set(sqtt.Options.__annotations__)


def test_loose_files_and_code_from_elsewhere(copy, tmp_path, whole):
    code = next(copy.glob("*.out")).rename(tmp_path / "kernel.hsaco")
    expected = sqtt.open(whole).check()
    assert sqtt.open(sorted(copy.glob("*.att")), code_object=code).check() == expected
    assert sqtt.open(copy, code_object={code: 0x7F00_0000_0000}).check() == expected
    assert sqtt.open(copy, code_object=f"{code}@0x7f0000000000").check() == expected


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"dispatch": 77}, sqtt.Error, "no dispatch 77"),
        ({"code_object": "absent.hsaco"}, sqtt.Error, "absent.hsaco"),
        ({"frames": "some"}, ValueError, "frames must be one of"),
        ({"scope": "load"}, ValueError, 'scope "load": '),
        ({"engine": "first"}, TypeError, "engine takes whole numbers"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"prefix_map": "old"}, ValueError, "OLD=NEW"),
        ({"kernels": "gemm"}, TypeError, "there is no option 'kernels'"),
    ],
)
def test_errors_are_exceptions(options, kind, message, whole):
    with pytest.raises(kind, match=message):
        sqtt.open(whole, **options)


def test_a_folder_without_traces_is_an_error(tmp_path):
    with pytest.raises(sqtt.Error, match="no trace here"):
        sqtt.open(tmp_path)


def test_a_bad_verdict_is_a_warning_at_the_callers_line(truncated):
    capture = sqtt.open(truncated)
    with pytest.warns(sqtt.CaptureWarning, match="the capture is partial") as caught:
        assert capture.report()["verdict"] == "partial"
    assert caught[0].filename == __file__
    with pytest.warns(sqtt.CaptureWarning, match="the capture is partial"):
        assert pyarrow.table(capture.waves()).num_rows > 0


@pytest.mark.parametrize("pattern", ["*.att", "*.out"])
def test_a_file_that_shrinks_does_not_kill_the_interpreter(pattern, tmp_path):
    """With a second process, in which Python has a handler for the signal too, as it has under pytest."""
    generate(tmp_path, "--megabytes", "4")
    script = """
import os, sys, pyarrow, sqtt
capture = sqtt.open(sys.argv[1], threads=1)
reader = pyarrow.RecordBatchReader.from_stream(capture.instructions())
rows = reader.read_next_batch().num_rows
os.truncate(sys.argv[2], 0)
print(rows + sum(batch.num_rows for batch in reader))
"""
    command = [sys.executable, "-X", "faulthandler", "-c", script, tmp_path, next(tmp_path.glob(pattern))]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0 and int(ran.stdout) > 0, ran.stderr
    assert pattern == "*.out" or "CaptureWarning: the capture is" in ran.stderr


def test_an_archive_opens_and_splits_as_its_folder_does(job, tmp_path):
    archive = sqtt.open(shutil.make_archive(tmp_path / "job", "zip", job), unpack_limit=100)
    assert (
        sum(part.check()["instructions"] for part in archive.split("process")) == sqtt.open(job).check()["instructions"]
    )


def test_a_stream_that_another_thread_reads_warns_too(truncated):
    reader = pyarrow.RecordBatchReader.from_stream(sqtt.open(truncated).waves())
    with pytest.warns(sqtt.CaptureWarning, match="the capture is partial"), ThreadPoolExecutor() as threads:
        threads.submit(reader.read_all).result()


def test_pandas_polars_and_duckdb_take_a_table_directly(whole, command):
    instructions = sqtt.open(whole).instructions()
    rows = command("stats", whole)["rows"]
    expected = (sum(row["hits"] for row in rows), sum(row["stall"] for row in rows))
    for frame in (pandas.DataFrame.from_arrow(instructions), polars.DataFrame(instructions)):
        assert (len(frame), frame["stall"].sum()) == expected
    assert duckdb.sql("SELECT count(*), sum(stall) FROM instructions").fetchall() == [expected]
    text = {row["instruction"] for row in rows if row["hits"]}
    assert {found for (found,) in duckdb.sql("SELECT DISTINCT text FROM instructions").fetchall()} == text


@pytest.mark.parametrize("name", TABLES)
def test_a_stream_has_the_rows_of_the_parquet_export(name, whole, parquet):
    streamed = pyarrow.table(getattr(sqtt.open(whole), name)())
    streamed.validate(full=True)
    files = str(parquet / name / "*/*/*.parquet")
    stored = duckdb.read_parquet(files, hive_partitioning=False)
    if name == "dispatches":
        in_paths = duckdb.read_parquet(files, hive_partitioning=True).select("process").fetchall()
        assert [(process,) for process in streamed["process"].to_pylist()] == in_paths
        streamed = streamed.drop_columns("process")
    digest = "SELECT count(*), sum(hash(rows)::HUGEINT) FROM (SELECT COLUMNS(*)::VARCHAR FROM {}) rows"
    assert stored.columns == streamed.column_names
    assert duckdb.sql(digest.format("stored")).fetchall() == duckdb.sql(digest.format("streamed")).fetchall()
    assert streamed.num_rows > 0


def is_decoding():
    """Whether the module has a thread."""
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_text() == "sqtt\n":
                return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_stream_waits_for_its_consumer_and_stops_with_it(job):
    reader = pyarrow.RecordBatchReader.from_stream(sqtt.open(job).instructions())
    assert reader.read_next_batch().num_rows <= 65536
    time.sleep(0.3)
    assert is_decoding()
    del reader
    wait_until(lambda: not is_decoding())


@pytest.mark.parametrize("read", [lambda capture: capture.explain(), lambda capture: pyarrow.table(capture.sites())])
def test_ctrl_c_stops_decoding_and_the_capture_lives_on(read, long):
    """The signal comes from a Python thread, which runs only if decoding has released the GIL."""

    def interrupt():
        wait_until(is_decoding)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    capture = sqtt.open(long, threads=1)
    reader = capture._reader()
    wait_until(lambda: not is_decoding())
    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        # Arrow's interface carries only text, so the interrupt follows the consumer's own error.
        with contextlib.suppress(pyarrow.ArrowInvalid):
            read(capture)
    thread.join()
    assert reader.is_cancelled()
    assert capture.check()["verdict"] == "ok"


def test_a_pickle_opens_in_another_folder_and_parts_add_up(job, monkeypatch):
    monkeypatch.chdir(job.parent)
    capture = sqtt.open(job.name, frames="none")
    pickled = pickle.dumps(capture.split())
    monkeypatch.chdir("/")
    parts = pickle.loads(pickled)
    assert [part.traces for part in parts] == [[trace] for trace in capture.traces]
    assert sum(part.check()["instructions"] for part in parts) == capture.check()["instructions"]
    waves = pyarrow.concat_tables(pyarrow.table(part.waves()) for part in parts)
    assert waves.to_pylist() == pyarrow.table(capture.waves()).to_pylist()
    ranks = capture.split(by="process")
    assert [pyarrow.table(it.dispatches())["dispatch_cycles"].null_count for it in (parts[0], ranks[0])] == [1, 0]
    assert [len(rank.traces) for rank in ranks] == [2, 2, 2]
    assert [part.traces for part in ranks[1].split()] == [part.traces for part in parts[2:4]]


def test_the_example_on_two_workers_gives_the_single_process_result(job, command):
    printed = subprocess.run([sys.executable, EXAMPLE, job], capture_output=True, text=True, check=True).stdout
    rows = [line.split("\t") for line in printed.splitlines()[1:]]
    expected = Counter()
    for row in command("report", job)["functions"]:
        expected[row["name"]] += row["self"]
    assert {name: int(cycles) for cycles, *_, name in rows} == expected
    assert {ranks for _, ranks, *_ in rows} == {"3"}


def test_a_notebook_gets_the_page_in_a_sandbox(whole):
    capture = sqtt.open(whole, engine=0)
    frame = re.fullmatch(r'<iframe sandbox="allow-scripts" [^>]*srcdoc="([^"<>]*)"></iframe>', capture._repr_html_())
    assert html.unescape(frame[1]).lower().startswith("<!doctype html>")


def test_the_manuals_examples_run(whole, tmp_path, monkeypatch, capsys):
    (tmp_path / "capture").symlink_to(whole)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})  # noqa: S102
    assert "s_waitcnt" in capsys.readouterr().out
