"""Data frames as people have them."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fidcheck

DATA = Path(__file__).parents[2] / "data"
MODEL = fidcheck.load("exponential-scale")
X = [1.0, 2.0, 4.0]


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (X, {}),
        (np.array([4, 9, 2, 9, 1], dtype=">i2")[::-2], {}),
        (pd.Series(X, name="hours", index=[7, 7, 1]), {}),
        ({"x": np.array(X, dtype=np.float32), "other": object()}, {}),
        ({"x": [Decimal(1), "2", np.uint8(4)]}, {}),
        ({"x": np.ma.array([1, 99, 2, 4], mask=[0, 1, 0, 0])}, {"drop_missing": True}),
        (pd.DataFrame({"X (hours)": X, "when": pd.date_range("2020", periods=3), 3: None}), {}),
        (pd.DataFrame({"x": pd.Categorical([1, 2, 4], categories=[4, 2, 1])}), {}),
        ({"x": pd.array([None, *X], dtype="Float64")}, {"drop_missing": True}),
        (pd.DataFrame({"x": pd.array([1, None, 2, 4], dtype="Int64")}), {"drop_missing": True}),
        (pd.DataFrame({'a, "b"\n': X, "x": 0}), {"column": {"x": 'a, "b"\n'}}),
        (pd.DataFrame(np.c_[[9, 9, 9], X]), {"column": {"x": 1}}),
        (
            pd.DataFrame({"x": [*X, -1], "site": pd.Categorical(["a,b", "c", "c", None])}),
            {"where": {"site": ["a,b", "c"]}},
        ),
        (pd.DataFrame({"x": [*X, np.nan], "ok": [True, True, True, False]}), {"where": {"ok": np.True_}}),
        (pd.DataFrame({"x": [*X, 9], "id": [2**60] * 3 + [2**60 + 1]}), {"where": {"id": 2**60}}),
    ],
)
def test_each_form_gives_the_same_fit(data, keywords):
    assert MODEL.fit(data, **keywords).results.equals(MODEL.fit({"x": X}).results)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"x": [1, np.nan]}, "missing, in row 2"),
        ({"x": [1, np.inf]}, "cannot produce x = inf, in row 2"),
        ({"x": pd.Categorical(["low", "high"])}, "`low`, which is not a number"),
        ({"x": ["1,5"]}, "not a number"),
        ({"x": [1 + 2j]}, "not a number"),
        ({"x": pd.to_timedelta([1, 2], unit="h")}, "not a number"),
        ({"x": np.ones((2, 2))}, "cannot read the column `x`"),
        ({"x": []}, "empty"),
        ({"a": X, "b": X}, "no column `x`"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "more than one column"),
    ],
)
def test_what_is_no_data_is_refused(data, cause):
    with pytest.raises(fidcheck.Error, match=cause):
        MODEL.fit(data)


def test_a_frame_gives_what_its_file_gives():
    for name, file in [("meta-analysis", "bcg.csv"), ("life-test", "motors.csv")]:
        model, frame = fidcheck.load(name), pd.read_csv(DATA / file)
        frame = frame.astype({column: bool for column in frame if set(frame[column]) == {0, 1}})
        assert model.fit(frame).results.equals(model.fit(DATA / file).results)


def test_a_design_replaces_the_covariates():
    model = fidcheck.load("meta-analysis")
    given = model.derive(design=pd.DataFrame({"v": [0.5, 2], "note": "a"})).results
    assert given.equals(model.derive(design={"v": (0.5, 2)}).results) and not given.equals(model.derive().results)


def test_a_plot_shows_the_data_that_were_fitted(tmp_path):
    values, path = np.array(X), tmp_path / "data.csv"
    path.write_text("x\n1\n2\n4\n")
    of_values, of_file, expected = MODEL.fit({"x": values}), MODEL.fit(path), MODEL.fit(path).plot().svg
    values[0] = 9
    path.write_text("x\n9\n2\n4\n")
    assert of_values.plot().svg == expected
    with pytest.raises(fidcheck.Error, match="changed"):
        of_file.plot()
