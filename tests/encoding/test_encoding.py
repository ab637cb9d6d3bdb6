import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import entropy

import dredist
from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import choose_kinds, learn_encoder, select_columns
from dredist.encoding.views import Views
from dredist.engine.inputs import open_table
from dredist.jobs.inspect import inspect_table

rng, N = np.random.default_rng(0), 1500
LOG = pa.table(
    {
        "size": rng.lognormal(5, 2, N),
        "sorted_price": np.sort(rng.normal(size=N)),
        "took": pa.array(rng.integers(1, 900, N), pa.duration("ms")),
        "numbers_as_text": [f"{x:.2f}" for x in rng.normal(size=N)],
        "zip": rng.choice(["00501", "02134"], N),
        "dst_port": rng.choice([80, 443], N),
        "ok": rng.random(N) < 0.9,
        "src": [f"10.{a}.{b}.7" for a, b in rng.integers(0, 9, (N, 2))],
        "url": [f"/item/{x}?q={x % 7}" for x in rng.integers(0, 10**6, N)],
        "tags": [["a"] * k for k in rng.integers(0, 4, N)],
        "when": pd.date_range("2024-01-01", periods=N, freq="15min"),
        "created_at": 1.7e9 + 600.0 * np.arange(N),
        "nothing": pa.nulls(N),
        "clock": pd.date_range("2024-01-01", periods=N, freq="s"),
        "counter": np.arange(N),
        "token": [rng.bytes(8).hex() for _ in range(N)],
    }
)


def learn(rows):
    table = open_table(rows)
    return learn_encoder(choose_kinds(table, select_columns([table]), rows), rows)


def kinds(data, **options):
    return inspect_table(data, **options).columns.set_index("name")["kind"].to_dict()


def test_each_column_gets_the_kind_that_it_means():
    assert kinds(LOG) == {
        **dict.fromkeys(["size", "sorted_price", "took", "numbers_as_text"], "number"),
        **dict.fromkeys(["zip", "dst_port", "ok"], "category"),
        "src": "ip",
        "url": "text",
        "tags": "length",
        "when": "time",
        "created_at": "time",
        "nothing": "empty",
        **dict.fromkeys(["clock", "counter", "token"], ""),
    }


def test_the_user_overrides_a_kind_or_a_guess():
    chosen = kinds(dredist.source(LOG, kinds={"dst_port": "number", "token": "text"}))
    assert (chosen["dst_port"], chosen["token"]) == ("number", "text")
    assert kinds(LOG, columns=["counter"])["counter"] == "number"
    with pytest.raises(dredist.InputError, match="not a kind"):
        kinds(dredist.source(LOG, kinds={"url": "link"}))


@pytest.mark.parametrize("kind", ["number", "category", "text", "ip", "time", "length"])
def test_any_kind_on_any_column_works_or_is_refused(kind):
    for name in LOG.column_names:
        try:
            result = dredist.outliers(dredist.source(LOG.select([name])[:60], kinds={name: kind}), LOG[60:80])
            assert np.isfinite(result.scores["score"]).all()
        except dredist.InputError as error:
            assert name in str(error)


def test_an_encoding_is_frozen_and_survives_json():
    encoder = learn(LOG)
    again, x = Encoder.from_dict(json.loads(json.dumps(encoder.to_dict()))), encoder.encode(LOG)
    assert np.isfinite(x).all()
    np.testing.assert_array_equal(again.encode(LOG), x)
    np.testing.assert_array_equal(again.encode(LOG[77:78]), x[77:78])


@pytest.mark.parametrize("change", [lambda x: x * 1e4, lambda x: x + 1e9, lambda x: x * 1e-30])
def test_skewed_numbers_lose_their_unit_and_offset(change):
    plain, changed = (pa.table({"x": x}) for x in (LOG["size"].to_numpy(), change(LOG["size"].to_numpy())))
    np.testing.assert_allclose(learn(changed).encode(changed), learn(plain).encode(plain), atol=1e-4)


def test_a_category_survives_a_change_of_type():
    encoder = learn(LOG.select(["dst_port"]))
    spellings = ([80, 443], [80.0, 443.0], ["80", "443"], pa.array([80, 443]).dictionary_encode())
    first, *others = (encoder.encode(pa.table({"dst_port": values})) for values in spellings)
    assert all(np.array_equal(first, other) for other in others)


def test_a_constant_is_the_same_in_float32_and_signals_any_move():
    encoder = learn(pa.table({"x": pa.array([0.1] * 9, pa.float32()), "y": [1e9] * 9}))
    x = encoder.encode(pa.table({"x": [0.1, 0.1001, None], "y": [1e9, 1e9 + 1, 1e9]}))
    np.testing.assert_array_equal(x != 0, [[False, False], [True, True], [True, False]])


def test_shapes_of_text():
    views = Views(pa.array(["skip", "Ab12-aaaa.x", None, ""])[1:])
    measured = [
        views.numbers(v)[0]
        for v in ("characters", "digits", "capitals", "symbols", "longest_word", "entropy")
    ]
    np.testing.assert_allclose(measured, [11, 2 / 11, 1 / 11, 2 / 11, 4, entropy([4, *[1] * 7], base=2)])


def test_addresses_are_grouped_by_network():
    views = Views(pa.array(["10.1.2.3", "2001:db8:1:2:3:4:5:6"]))
    assert views.text("subnet").to_pylist() == ["10.1.2", "2001:db8:1:2:"]
    assert views.text("network").to_pylist() == ["10.1", "2001:db8:"]


def test_measurements_are_not_mistaken_for_periods_clocks_or_counters():
    def frame(seed, scale):
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "cost_per_day": rng.lognormal(size=900),
                "orders_per_day": scale * rng.integers(1, 50, 900),
                "response_time_ns": rng.normal(1e9, 5e7, 900).round(),
                "price": np.sort(rng.integers(0, 10**6, 900)),
            }
        )

    assert set(dredist.outliers(frame(0, 1), frame(1, 100)).summary()["columns"]["kind"]) == {"number"}


@pytest.mark.parametrize(
    ("learnt", "spelled"),
    [([True, False], [1, 0]), ([True, False], ["True", "FALSE"]), (["a", "", "N/A"], ["a", None, None])],
)
def test_other_spellings_of_truth_and_of_missing_encode_alike(learnt, spelled):
    encoder = learn(pa.table({"k": learnt * 20}))
    np.testing.assert_array_equal(*(encoder.encode(pa.table({"k": values})) for values in (learnt, spelled)))


def test_a_random_string_reads_stranger_than_a_new_phrase_of_its_length():
    sentence = (
        "the quick data table holds many rows of ordinary words that people would write in a search box"
    )
    words = sentence.split()
    encoder = learn(pa.table({"text": [" ".join(rng.choice(words, 4)) for _ in range(900)]}))
    phrase, random = encoder.encode(pa.table({"text": ["write that table box", "xqzvk jwpf gkzqx vbj"]}))[
        :, -1
    ]
    assert abs(phrase) < 1.5 and random > 3


def test_an_array_is_read_in_the_order_of_the_fitted_table():
    a, b = np.random.default_rng(0).normal([0, 100, 5], size=(2, 300, 3))
    frames = [pd.DataFrame(x, columns=list("xyz")) for x in (a, b)]
    model = dredist.outliers(*frames, columns=["y", "x"]).model
    for rows in (b, b[:, :2]):
        pd.testing.assert_frame_equal(model.score(rows), model.score(frames[1]))
    with pytest.raises(dredist.InputError, match="different orders"):
        dredist.ULSIF().fit(frames[0], frames[1][list("zyx")]).ratio(b)


def test_batches_that_share_a_dictionary_encode_as_plain_text_does():
    encoder, urls = learn(LOG.select(["url"])), LOG["url"].combine_chunks()
    draws = np.random.default_rng(1).integers(0, 40, (4, 100))
    for first, draw in zip((0, 0, 20, 0), draws, strict=True):
        shared = pa.DictionaryArray.from_arrays(draw, urls[first : first + 40])
        plain = Encoder.from_dict(encoder.to_dict()).encode(pa.table({"url": shared.dictionary_decode()}))
        np.testing.assert_array_equal(encoder.encode(pa.table({"url": shared})), plain)


def test_weekday_and_time_of_day_agree_with_pandas_before_and_after_1970():
    seconds = np.append(np.random.default_rng(1).integers(-4e9, 4e9, 500), [0, -1, 86_399, 86_400, -86_400])
    times = pd.Series([*pd.to_datetime(seconds, unit="s"), pd.NaT])
    views = Views(pa.array(times))
    assert views.text("weekday").to_pylist() == [*times[:-1].dt.day_name(), None]
    levels = ["Monday", None, "Friday"]
    expected = [levels.index(day) if day in levels else 3 for day in views.text("weekday").to_pylist()]
    assert views.places_in("weekday", pa.array(levels)).tolist() == expected
    share = (times - times.dt.normalize()) / pd.Timedelta("1D")
    np.testing.assert_allclose(views.numbers("day_sine"), np.sin(2 * np.pi * share), atol=1e-6)
