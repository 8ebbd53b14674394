"""The library shares its process with threads, forks and signals."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import fidcheck

MODEL = fidcheck.load("correlation")


def study(model, seed):
    return model.simulate(at=0.5, n=5, reps=2000, seed=seed)


def test_threads_share_a_derivation():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: study(MODEL, seed).to_json(), range(8)))
    assert together == [study(fidcheck.load("correlation"), seed).to_json() for seed in range(8)]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_take_and_return_its_objects(method):
    expected = [study(MODEL, seed).to_json() for seed in range(3)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        reports = pool.starmap_async(study, [(MODEL, seed) for seed in range(3)]).get(timeout=300)
    assert [report.to_json() for report in reports] == expected


def test_another_thread_runs_and_interrupts_a_study(tmp_path):
    checkpoint = tmp_path / "checkpoint"

    def interrupt():
        while not checkpoint.exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        MODEL.simulate(reps=10**12, checkpoint=checkpoint)
    assert MODEL.check(at=0.5).status == "done"


def test_a_long_check_says_so_and_prints_what_is_finished():
    line = "check gamma-shape --candidate simple --at 0.5:100:0.1 --precision 0.001 --format csv"
    words = [Path(sys.executable).with_name("fidcheck"), *line.split()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as check:
        assert check.stderr.readline().startswith("This should take about")
        check.send_signal(signal.SIGINT)
        rows, notes = check.communicate()
    assert check.returncode == -signal.SIGINT and "interrupted" in notes and "panicked" not in notes
    assert ",agree," in rows and ",inconclusive," in rows


def test_so_does_one_in_python(capsys, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=lambda forecast: signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt) as caught:
        fidcheck.load("gamma-shape").check(candidate="simple", at="0.5:100:0.1", precision=0.001)
    assert {"agree", "inconclusive"} <= set(caught.value.report.results.verdict)
    assert "interrupted" in capsys.readouterr().out
