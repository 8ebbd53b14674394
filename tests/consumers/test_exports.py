"""Each export, read by the program that it is for, gives the values that `derive` gives."""

import functools
import json
import keyword
import math
import operator
import re
import runpy
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import sympy

ROOT = Path(__file__).parents[2]
BUILT_INS = sorted((ROOT / "derivations").glob("*.toml"))
FILES = [path for path in BUILT_INS if "method =" not in path.read_text()]
FILES += [ROOT / "tests/data/awkward-names.toml", ROOT / "tests/data/hostile-names.toml"]
FILES += [ROOT / "tests/data/other-scripts.toml", ROOT / "tests/models/implicit-cubic.toml"]
FILES += [ROOT / "tests/data/two-interests.toml", ROOT / "tests/data/awkward-parameters.toml"]
FILES += sorted((ROOT / "tests/designs").glob("*.toml"))
UNKNOWNS = {"gamma-weights": {"k": -0.5}}
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def run(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace", cwd=cwd, check=False)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def derived(path, order):
    """The report with any unknowns set, and its rows that have a formula, at the last point."""
    unknowns = [f"--set={name}={value}" for name, value in UNKNOWNS.get(path.stem, {}).items()]
    report = json.loads(run("fidcheck", "derive", path, "--json", "--order", order, *unknowns))
    last = {name: values[-1] for name, values in report["inputs"]["at"].items()}
    return report, [row for row in report["results"] if row["point"] == last and row["quantity"] != "n_needed"]


def address(report, row):
    """The name that holds a row's formula in an export, and then the keys that lead to it."""
    interests = list(report["inputs"]["interests"])
    if row["quantity"] == "interest_variance":
        return ["interests", row["parameter"], "variance"]
    if row["candidate"] is None:
        return ["model", "_".join([row["quantity"], *filter(None, row.get("name", "").split(","))])]
    start = ["interests", row["parameter"]] if row.get("parameter") in interests[1:] else []
    return [*start, "formulas", row["candidate"], row["quantity"]]


def is_close(value, row):
    return math.isclose(value, row["value"], rel_tol=1e-6, abs_tol=1e-6)


@each_file
def test_sympy(path, tmp_path):
    order = 3 if len(tomllib.loads(path.read_text())["parameter"]) == 1 and path.stem != "clayton" else 2
    run("fidcheck", "export", path, "--to", "sympy", "--order", order, "-o", tmp_path / "exported.py")
    module = runpy.run_path(str(tmp_path / "exported.py"))
    report, rows = derived(path, order)
    assert module["title"] == report["title"]
    assert set(module["formulas"]) == set(report["inputs"]["candidates"])
    symbols = {own.name: own for own in module.values() if isinstance(own, sympy.Symbol)}
    assert all(module[name + "_"] == own for name, own in symbols.items() if keyword.iskeyword(name))
    for row in rows:
        values = {symbols[name]: value for name, value in (report["inputs"]["set"] | row["point"]).items()}
        formula = functools.reduce(operator.getitem, address(report, row), module)
        if row["error"] is None and "covariates" not in module:
            assert is_close(float(formula.subs(values)), row), row
        elif row["quantity"] not in ("m3", "delta2_published", "delta3a", "delta3b"):
            assert is_close(module["evaluate"](formula, values), row), row
        if row["quantity"] == "interest_variance":
            assert math.isclose(module["interests"][row["parameter"]]["value"].subs(values), row["theta"])


@each_file
def test_r(path, tmp_path):
    run("fidcheck", "export", path, "--to", "r", "-o", tmp_path / "exported.R")
    report, rows = derived(path, 2)
    lines = ['source("exported.R")']
    for row in rows:
        start, *keys = address(report, row)
        unknowns = [f"{name} = {value}" for name, value in UNKNOWNS.get(path.stem, {}).items() if row["candidate"]]
        first, *others = row["point"].values()
        arguments = ", ".join([f"rep({first}, 2)", *map(str, others), *unknowns])
        call = start + "".join(f"[[{json.dumps(key)}]]" for key in keys) + f"({arguments})"
        lines.append(f'cat(sprintf("%.12g", {call}[2]), "\\n")')
    (tmp_path / "check.R").write_text("\n".join(lines))
    for value, row in zip(run("Rscript", "check.R", cwd=tmp_path).split(), rows, strict=True):
        assert is_close(float(value), row), row


def test_an_export_serves_another_design(tmp_path):
    (tmp_path / "design.csv").write_text("stress,stop\n-2,1\n0.5,4\n0.5,4\n1,2.5\n")
    report = json.loads(run("fidcheck", "derive", "life-test", "--design", tmp_path / "design.csv", "--json"))
    (known,) = (row["value"] for row in report["results"] if row["quantity"] == "delta2")
    run("fidcheck", "export", "life-test", "--to", "r", "-o", tmp_path / "exported.R")
    script = f"""
        source("exported.R")
        own <- formulas$simple$delta2
        stopifnot(identical(names(formals(own)), c("slope", "level", "shape", "stress", "stop")))
        found <- own(shape = 2, slope = -0.5, level = 0.5, stress = c(-2, 0.5, 0.5, 1), stop = c(1, 4, 4, 2.5))
        stopifnot(abs(found - {known}) < 1e-6)
    """
    run("Rscript", "-e", script.strip(), cwd=tmp_path)
    run("fidcheck", "export", "meta-analysis", "--to", "sympy", "-o", tmp_path / "exported.py")
    module = runpy.run_path(str(tmp_path / "exported.py"))
    variance = module["over_design"](module["interests"]["mu"]["variance"], {module["v"]: [1, 3]})
    assert variance.equals(2 / (1 / (module["tau2"] + 1) + 1 / (module["tau2"] + 3)))


def test_the_matching_class_is_exported(tmp_path):
    run("fidcheck", "export", "correlation", "--to", "sympy", "-o", tmp_path / "exported.py")
    module = runpy.run_path(str(tmp_path / "exported.py"))
    rho = module["rho"]
    assert (module["formulas"]["sufficient"]["weight_ratio"] - (1 + rho) ** 2 / (1 - rho) ** 2).equals(0)
    run("fidcheck", "export", "correlation", "--to", "r", "-o", tmp_path / "exported.R")
    run("Rscript", "-e", 'source("exported.R"); stopifnot(formulas$sufficient$weight_ratio(0.5) == 9)', cwd=tmp_path)


def test_r_takes_the_parameters_by_name_and_then_the_constants(tmp_path):
    run("fidcheck", "export", ROOT / "tests/data/two-interests.toml", "--to", "r", "-o", tmp_path / "two.R")
    run("fidcheck", "export", ROOT / "tests/data/awkward-parameters.toml", "--to", "r", "-o", tmp_path / "awkward.R")
    script = """
        source("two.R")
        stopifnot(abs(formulas$sufficient$delta2(sigma = 1.5, mu = 0) + 0.161205) < 1e-6)
        stopifnot(identical(interests$average$formulas, formulas), interests$middle$value(mu = 0, sigma = 2) == 1)
        stopifnot(identical(interests$middle$formulas$sufficient$delta1(mu = 0, sigma = 1:3), c(0, 0, 0)))
        stopifnot(model$interest_variance(0, 1) == interests$average$variance(0, 1))
        source("awkward.R")
        arguments <- c("value", "value0", "sigma", "value0_", "value00", "sigma0", "interests")
        stopifnot(identical(names(formals(formulas[[1]]$jacobian)), arguments))
        stopifnot(interests$lambda$value(1, 1, 3) == 7, interests$lambda$value(1, 1, 3, interests = 1) == 4)
    """
    run("Rscript", "-e", script.strip(), cwd=tmp_path)


def test_r_takes_no_part_of_a_name_for_the_whole(tmp_path):
    run("fidcheck", "export", ROOT / "tests/hard/similar-names.toml", "--to", "r", "-o", tmp_path / "exported.R")
    script = """
        own <- new.env()
        source("exported.R", local = own)
        formulas <- own$formulas
        stopifnot(is.null(formulas$root), is.null(formulas[1]$root), is.null(own$model$m))
        stopifnot(is.null(formulas$root_prior$delta2_pub), formulas$root_prior$delta1(1) == 1.5)
        stopifnot(names(formulas) == "root_prior", is.list(formulas))
        stopifnot(identical(lapply(formulas, function(one) one$delta1(1)), list(root_prior = 1.5)))
    """
    run("Rscript", "-e", script.strip(), cwd=tmp_path)


def assert_fits_the_page(fragment, folder):
    (folder / "part.tex").write_text(fragment)
    whole = r"\documentclass{article}\usepackage{amsmath}\begin{document}\input{part}\end{document}"
    log = run("pdflatex", "-halt-on-error", "-jobname", "whole", whole, cwd=folder)
    assert "Output written" in log
    assert not re.findall(r"Overfull.*|Float too large.*", log)
    labels = re.findall(r"\\label\{(.*?)\}", fragment)
    assert len(set(labels)) == len(labels) == len(re.findall(r"\\begin\{(?:equation|align|table)\}", fragment))
    assert fragment.count(r"\caption{") == fragment.count(r"\begin{table}")


LONG = [ROOT / "tests/models/kumaraswamy-median.toml", ROOT / "tests/models/normal-mixture.toml"]
LONG += [ROOT / "tests/data/student-degrees.toml", ROOT / "tests/data/long-names.toml"]


@pytest.mark.parametrize("path", FILES + LONG, ids=lambda path: path.stem)
def test_latex(path, tmp_path):
    assert_fits_the_page(run("fidcheck", "export", path, "--to", "latex"), tmp_path)


COMMANDS = [
    ["simulate", "correlation", "--reps", 200],
    ["simulate", "multinomial", "--reps", 50],
    ["check", ROOT / "tests/data/hostile-names.toml"],
    ["derive", "correlation", "--order", 3],
    ["solve", "correlation", "--candidate", "sufficient"],
    ["fit", "exponential-methods", ROOT / "tests/data/air-conditioning.csv", "--at", 80],
    ["derive", ROOT / "tests/data/awkward-parameters.toml"],
    ["simulate", ROOT / "tests/data/awkward-parameters.toml", "--reps", 20, "--at", 0, "--set", "σ=1"],
    ["derive", ROOT / "tests/data/long-names.toml"],
    ["simulate", ROOT / "tests/data/long-names.toml", "--reps", 20],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_command_writes_valid_latex_and_json(command, tmp_path):
    assert_fits_the_page(run("fidcheck", *command, "--format", "latex"), tmp_path)
    schema = json.loads((ROOT / "schemas/output.schema.json").read_text())
    jsonschema.validate(json.loads(run("fidcheck", *command, "--json")), schema)


def test_the_list_passes_the_schema_and_half_a_report_does_not():
    schema = json.loads((ROOT / "schemas/output.schema.json").read_text())
    jsonschema.validate(json.loads(run("fidcheck", "list", "--json")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"schema": 1, "version": "0.1.0", "results": []}, schema)


def test_the_schema_takes_the_built_ins_and_refuses_a_misspelt_key():
    schema = json.loads((ROOT / "schemas/derivation.schema.json").read_text())
    for path in BUILT_INS:
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
        # As Taplo passes it: JSON has no infinity.
        as_json = json.loads(json.dumps(tomllib.loads(path.read_text())), parse_constant=lambda _: None)
        jsonschema.validate(as_json, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads((ROOT / "tests/bad/misspelt-key.toml").read_text()), schema)
