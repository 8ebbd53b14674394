"""The package gives what the command gives, in Python's own types."""

import doctest
import json
import pickle
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sympy

import fidcheck

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("fidcheck")


def command(line):
    return subprocess.run([COMMAND, *line.split()], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("derive scaled-normal --at 0:1:0.5 --set q=1/3,2", {"at": "0:1:0.5", "set": {"q": [Fraction(1, 3), 2]}}),
        ("derive weibull --interest b10 --set scale=3", {"interest": "b10", "set": {"scale": np.float32(3)}}),
        ("check gamma-shape --at 2 --reps 100 --seed 0", {"at": np.array(2.0), "reps": 1e2, "seed": np.int64(0)}),
        ("solve correlation --candidate sufficient", {"candidate": ("sufficient",)}),
        (
            "simulate correlation --at 0.5,0.7 --n 4:6 --reps 900 --levels 0.1 --measure length,median",
            {
                "at": pd.Series([0.5, 0.7]),
                "n": range(4, 7),
                "reps": 900,
                "levels": 0.1,
                "measure": ["length", "median"],
            },
        ),
        ("simulate poisson --exact --n 5", {"exact": np.True_, "n": 5, "threads": 1}),
        (
            "fit correlation --stat v1=1.4 --stat v2=0.3 --n 20 --confidence 90% --at 0.5",
            {"stat": {"v1": 1.4, "v2": 0.3}, "n": 20, "confidence": 0.9, "at": 0.5},
        ),
    ],
)
def test_keywords_give_the_bytes_of_flags(line, keywords):
    method, name = line.split()[:2]
    report = getattr(fidcheck.load(name), method)(**keywords)
    assert report.to_json() == command(f"{line} --json").stdout
    assert f"{report!r}\n" == command(line).stdout
    assert report.status == json.loads(report.to_json())["status"]


def test_a_frame_has_a_column_for_each_coordinate():
    report = fidcheck.load("scaled-normal").derive(candidate="matched", at=[0, 1.5], set={"q": [3]})
    rows = report.results.query("quantity == 'delta2'")
    assert rows[["mu", "q"]].values.tolist() == [[0, 3], [1.5, 3]]
    assert rows.value.tolist() == pytest.approx([np.nan, -0.0108758], abs=1e-6, nan_ok=True)
    assert report.candidates[["candidate", "matching", "q"]].values.tolist() == [["matched", "first", 3]]
    assert report.comparisons.verdict.tolist() == ["agree"]
    assert report.results.level.dtype == float and report.status == "inconclusive" and "mu = 0" in report.notes[0]
    assert "point.theta" in fidcheck.load("exponential-scale").derive().results


@pytest.mark.parametrize("name", ["scaled-normal", "lognormal-mean", "meta-analysis", "linear-hazard", "gamma-shape"])
def test_formulas_give_the_values_before_and_after_saving(name, tmp_path):
    derived = fidcheck.load(name).derive()
    derived.save(tmp_path / "saved.json")
    for report in [derived, fidcheck.read(tmp_path / "saved.json"), pickle.loads(pickle.dumps(derived))]:
        rows = [row for row in json.loads(report.to_json())["results"] if row["quantity"] == "delta2"]
        for row in rows[-2:]:
            formula, names = report.formula("delta2", row["candidate"], row.get("parameter")), report.sympy
            values = {getattr(names, key): value for key, value in row["point"].items()} | names.constants
            value = names.evaluate(formula, values) if hasattr(names, "evaluate") else formula.subs(values)
            assert float(value) == pytest.approx(row["value"], abs=1e-5)


def test_a_formula_is_found_by_its_names():
    report = fidcheck.load("lognormal-mean").derive(interest=["sigma", "mu"], candidate=["jeffreys", "simple"])
    sigma = sympy.Symbol("sigma", positive=True)
    assert report.formula("information_mu_mu") == 1 / sigma**2
    assert [report.formula("interest_variance", interest=name) for name in (None, "mu")] == [sigma**2 / 2, sigma**2]
    assert report.formula("jacobian", "jeffreys", "mu") == 1 / sigma**2
    for names, cause in [
        (["delta2"], "several candidates"),
        (["delta9", "simple"], "did you mean"),
        (["delta2", "jefreys"], "`jeffreys`"),
        (["delta2", "simple", "average"], "for `average`"),
        (["jacobian", "simple", "nothing"], "for `nothing`"),
    ]:
        with pytest.raises(fidcheck.Error, match=cause):
            report.formula(*names)


def test_a_formula_that_varies_in_a_sweep_needs_its_constants():
    model = fidcheck.load("gamma-weights")
    report = model.derive(at=2, set={"k": [-1, 0]})
    assert report.formula("delta1", set={"k": -1}) == 0
    assert report.formula("delta1", set={"k": 0}) == model.derive(at=2, set={"k": 0}).formula("delta1") != 0
    assert report.sympy.formulas["powers"]["delta1_at_k_-1"] == 0
    for constants, cause in [({}, "varies"), ({"k": 5}, "at k = 5")]:
        with pytest.raises(fidcheck.Error, match=cause):
            report.formula("delta1", set=constants)


def test_a_solution_loads_again():
    solved = fidcheck.load("correlation").solve(candidate="sufficient").solved
    assert fidcheck.loads(solved).derive(candidate="solved").formula("delta1") == 0


def test_shards_merge_and_a_saved_report_is_compared(tmp_path):
    model, study = fidcheck.load("correlation"), {"at": 0.5, "n": 5, "reps": 20_000}
    for shard in [1, 2]:
        model.simulate(**study, shard=(shard, 2)).save(tmp_path / f"{shard}.json")
    whole = model.simulate(**study, checkpoint=tmp_path / "checkpoint")
    assert fidcheck.merge(tmp_path).to_json() == whole.to_json()
    assert set(model.derive(against=model.derive()).comparisons.verdict) == {"agree"}
    assert model.export("latex") == command("export correlation --to latex").stdout


def test_what_a_notebook_shows_keeps_text_as_text(tmp_path):
    model = fidcheck.loads(
        'title = "<b>$5</b>"\nparameter.t = [0, inf]\nmodel.law.x = "exponential(t)"\ncandidate."<script>&".prior = "1"'
    )
    reports = [model.derive(at="1:70"), model.check(), model.simulate(reps=100), model.fit([1, 2, 4])]
    for report in reports:
        shown = report._repr_html_()
        assert "<table" in shown and "<script" not in shown and "<b>" not in shown
        assert "<script>&" in "".join(ElementTree.fromstring(report.plot()._repr_svg_()).itertext())
    assert "<math" in reports[0]._repr_html_() and "10 more rows" in reports[0]._repr_html_()
    page = model.report()
    page.save(tmp_path / "page.html")
    assert "Figure 1" in (tmp_path / "page.html").read_text() and page._repr_html_().count("<") == 2


def test_bad_input_has_its_place_and_names_no_flag():
    with pytest.raises(fidcheck.Error) as caught:
        fidcheck.loads('parameter.theta = [0, inf]\nmodel.law.x = "exponential(thta)"\ncandidate.simple = {}', "mine")
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert (error.file, error.line, error.column, error.help) == ("mine", 2, 28, "did you mean `theta`?")
    model = fidcheck.load("weibull")
    for call, cause in [
        (lambda: model.derive(order=3), "`order` 3"),
        (lambda: model.derive(at=[np.nan]), "`at`: `nan`"),
        (lambda: model.derive(at=[]), "no values"),
        (lambda: model.derive(at=np.linspace(1, 2, 5000)), "limit"),
        (lambda: model.derive(set={"shape": 1}), "with `at`"),
        (lambda: model.derive(interest="b1"), "`b10`"),
        (lambda: model.derive(design={"x": [1]}), "no covariates"),
        (lambda: model.simulate(reps=-1), "`reps`"),
        (lambda: model.simulate(seed=1.5), "`seed`"),
        (lambda: model.simulate(measure="lenght"), "`length`"),
        (lambda: model.check(threads=10**6), "limit"),
        (lambda: model.fit(), "either data"),
        (lambda: model.fit({"x": [1, None]}), "`drop_missing`"),
        (lambda: fidcheck.read("nowhere.json"), "cannot read"),
    ]:
        with pytest.raises(fidcheck.Error, match=cause) as caught:
            call()
        assert not re.search(r"--\w", str(caught.value)) and caught.value.line is None
    with pytest.raises(TypeError, match="candidates"):
        model.derive(candidates=["simple"])


def test_the_examples_run(tmp_path, monkeypatch):
    assert doctest.testmod(fidcheck) == (0, 4)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("".join(examples), {})  # noqa: S102
    assert (tmp_path / "terms.svg").exists()


def test_the_command_has_its_statuses():
    assert command("--version").stdout.split() == ["fidcheck", fidcheck.__version__]
    assert [command(line).returncode for line in ["list", "frobnicate", "check uniform-square"]] == [0, 2, 3]
    assert "--order" in command("derive correlation --order 7").stderr
    assert list(fidcheck.builtins()) == [line.split()[0] for line in command("list").stdout.splitlines()]
