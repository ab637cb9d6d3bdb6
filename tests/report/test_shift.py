import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.report import distributions, render

HOSTILE = "<script>$x_$</script>"


def frame(seed, rows=1500):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "x": x,
            "y": x + rng.normal(0, 0.3, rows),
            "count": rng.poisson(2, rows),
            HOSTILE: rng.choice(list("ab"), rows),
        }
    )


def test_users_text_stays_text():
    current = frame(1)
    current.loc[:300, HOSTILE] = "<img src=x>"
    result = dredist.shift(frame(0), current, by=HOSTILE)
    for html in (render.page(result), result._repr_html_()):
        assert "<script>" not in html and "<img src=x>" not in html
        assert "&lt;img src=x&gt;: 0% → 20%" in html


def test_plotted_shares_are_the_columns_own():
    reference, current = frame(0), frame(1).assign(count=lambda f: f["count"].where(f.x < 1))
    parts = distributions.shares(dredist.shift(reference, current)._comparison, "count").set_index("label")
    assert parts.sum().tolist() == pytest.approx([1, 1])
    assert parts.reference["2"] == pytest.approx((reference["count"] == 2).mean())
    assert parts.current["missing"] == pytest.approx((current.x >= 1).mean())


def test_a_relation_is_spelled_out_and_drawn():
    result = dredist.shift(frame(0), frame(1).assign(y=lambda f: -f.y))
    assert "its relation to x (correlation 0.9" in render.page(result)
    assert result.plot().axes[0].get_xlabel() in ("x", "y")


def test_no_rows_are_drawn_without_the_sample():
    result = dredist.shift(frame(0), frame(1).assign(y=lambda f: -f.y), sample=False)
    assert 'class="dots' not in render.page(result)


def test_an_ordinary_day_says_so():
    assert repr(dredist.shift(frame(0), frame(0))) == "<ShiftResult: No shift found.>"


def test_an_added_column_is_explained_and_does_not_hide_the_rest():
    result = dredist.shift(frame(0), frame(1).assign(tax=1.0, count=lambda rows: rows["count"] + 1))
    rest = result.columns.set_index("name").effect["count"]
    assert result.effect == 1 and 0.1 < rest < 0.3
    assert f"a column in both is {rest:.2f}" in result._repr_html_()
