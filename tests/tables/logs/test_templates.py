"""Masking, learning and freezing templates."""

import json
import random
import string

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.cli.app import main
from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import choose_kinds, learn_encoder, select_columns
from dredist.engine.inputs import open_table, open_tables
from dredist.tables.templates import forms, frozen
from dredist.tables.templates.forms import FormCounts, masked
from dredist.tables.templates.frozen import Templates
from dredist.tables.templates.selection import Fits

USERS = ["ann", "bob", "cy", "dee", "root", "u17"]


def messages(count, seed=0, users=USERS):
    """Each message, with the template that made it."""
    rng = random.Random(seed)
    sources = [
        "Failed password for {user} from {ip} port {n}",
        "Accepted password for {user} from {ip} port {n}",
        "session opened for user {user}",
        "session closed for user {user}",
        "sent {size} to {ip}",
        "deleting {blocks}",
    ]
    for source in rng.choices(sources, k=count):
        n = rng.randrange(9000)
        size, blocks = rng.choice([f"{n} bytes", f"{n} bytes (1.5 KB)"]), " ".join([f"blk_{n}"] * (1 + n % 3))
        yield (
            source.format(
                user=rng.choice(users), ip=f"10.0.{n % 9}.{n % 200}", n=n, size=size, blocks=blocks
            ),
            source,
        )


def write_log(path, texts):
    path.write_text("".join(f"2024-03-15 14:05:09,000 INFO {text}\n" for text in texts))
    return path


def learnt_encoder(table):
    selection = select_columns([table])
    sample = pa.Table.from_batches([b.data for block in table.blocks for b in block.batches(selection.names)])
    encoder = learn_encoder(choose_kinds(table, selection, sample), sample)
    return Encoder.from_dict(json.loads(json.dumps(encoder.to_dict())))


@pytest.mark.parametrize(
    ("message", "form"),
    [
        ("read  /a/b in 12 ms.\nTraceback", "read <*> in <*>."),
        ('user=ann ruser= tag="a b" box=R(0, 1), ok', "user=<*> ruser=<*> tag=<*> box=<*>, ok"),
        ("seen at Wed Jul 27 10:59:53 2005 by example.com", "seen at <*> by <*>"),
        (
            "can't open 'x' pid:7 java.io.IOException: [1, 2, 3]",
            "can't open '<*>' pid:<*> java.io.IOException: [<*>]",
        ),
        ("10.0.0.1:50010:Got it", "<*>:Got it"),
        ("用户12登录", "用户<*>登录"),
    ],
)
def test_values_are_masked(message, form):
    assert masked(pa.array([message, None, ""])).to_pylist() == [form, None, ""]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text("a1 =\"'(),.:\né漢<*#>") | st.text("a1=,漢 ", min_size=200), max_size=5))
def test_a_form_is_valid_text_that_depends_on_its_own_message_alone(texts):
    together = masked(pa.array(texts, pa.string()))
    together.validate(full=True)
    assert together.to_pylist() == [masked(pa.array([text]))[0].as_py() for text in texts]


def test_messages_are_grouped_as_they_were_made():
    texts, sources = zip(*messages(400), strict=True)
    found = dredist.templates(pd.Series([*texts, None]))
    assert found[-1] is None and "Failed password for <*> from <*> port <*>" in found
    assert len(set(zip(found, sources, strict=False))) == len(set(sources)) == len(set(found[:-1]))


def test_counts_add_up_to_the_same_templates_however_the_lines_are_cut():
    every = masked(pa.array([text for text, _ in messages(300)]))
    parts = [FormCounts.of(every[start : start + 70]) for start in range(0, 300, 70)]
    total = sum(parts[::-1], FormCounts.none())
    assert total.to_dict() == pd.Series(every.to_pylist()).value_counts().to_dict()
    assert Templates.learn(total) == Templates.learn(FormCounts.of(every))


_SENTENCES = st.lists(
    st.lists(st.sampled_from(["user", "a", "b", "c", "d", "7", "failed"]), min_size=3, max_size=4).map(" ".join),
    min_size=1, max_size=60,
)  # fmt: skip


@settings(max_examples=60, deadline=None, derandomize=True)
@given(_SENTENCES, _SENTENCES)
def test_a_template_alone_selects_exactly_its_own_lines(first, later):
    later += [f"user {name} {verb} {n}" for name in "abcd" for verb, n in (("a", 7), ("b", "c"))]
    text = pa.array(later)
    own = Templates.learn(FormCounts.of(masked(text)))
    given_ones = own.of_messages(text).to_pylist()
    for template in set(given_ones):
        selected = Fits("m", (template,)).mask(pa.record_batch({"m": text}))
        assert selected.tolist() == [each == template for each in given_ones]
    earlier = Templates.learn(FormCounts.of(masked(pa.array(first))))
    extended = earlier.extended(FormCounts.of(masked(text)))
    assert (
        extended.of_messages(pa.array(first)).to_pylist() == earlier.of_messages(pa.array(first)).to_pylist()
    )
    given_ones = extended.of_messages(text).to_pylist()
    for template in set(given_ones) - set(earlier.texts):
        selected = Fits("m", (template,)).mask(pa.record_batch({"m": text}))
        assert selected.tolist() == [each == template for each in given_ones]


def test_two_logs_share_templates_and_a_filter_finds_them_in_one_alone(tmp_path):
    first = write_log(tmp_path / "a.log", [text for text, _ in messages(200)] + ["set quota=3"])
    second = write_log(tmp_path / "b.log", [text for text, _ in messages(60, 1, ["root"])])
    alone = dredist.read(second).compute()
    assert "Failed password for root from <*> port <*>" in set(alone["template"])
    shared = dredist.read(open_tables(reference=first, data=second)[1]).compute()
    assert (
        "Failed password for <*> from <*> port <*>" in set(shared["template"])
        and shared["quota"].isna().all()
    )
    for template, rows in shared.groupby("template"):
        chosen = dredist.read(dredist.source(second, where=f"template = '{template}'")).compute()
        assert list(chosen["message"]) == list(rows["message"])


def test_a_stored_model_brings_its_templates_and_fields_to_a_new_log(tmp_path):
    first = write_log(tmp_path / "a.log", [text for text, _ in messages(200)] + ["set quota=3"])
    encoder = learnt_encoder(open_table(dredist.source(first, fields={"port": r"port (\d+)"})))
    second = write_log(
        tmp_path / "b.log", ["Failed password for eve from 10.1.1.1 port 22", "disk 3 is full"]
    )
    later = dredist.read(open_table(second, like=encoder)).compute()
    assert list(later["template"]) == ["Failed password for <*> from <*> port <*>", "disk <*> is full"]
    assert later["port"].iloc[0] == 22 and set(encoder.names) <= set(later.columns)


def test_free_text_is_encoded_by_template():
    (column,) = learnt_encoder(
        open_table(pd.DataFrame({"note": [text for text, _ in messages(600)]}))
    ).columns
    texts = ["session opened for user ann", "session opened for user eve", "session burned for user ann"]
    out = np.empty((column.width, 3), np.float32)
    column.encode(pa.array(texts), out)
    assert np.array_equal(out[:, 0], out[:, 1]) and np.linalg.norm(out[:, 0] - out[:, 2]) > 2


def test_sparse_fields_give_way_to_those_that_every_record_has():
    events = pd.DataFrame([{"name": f"call{n % 60}", f"request.f{n % 60}": f"v{n % 7}"} for n in range(600)])
    encoder = learnt_encoder(open_table(events))
    assert encoder.names == ["name"] and "sparse" in encoder.left_out["request.f59"]


def test_the_bound_is_kept_and_told(tmp_path, monkeypatch):
    monkeypatch.setattr(forms, "MAX_FORMS", 50)
    monkeypatch.setattr(frozen, "MAX_TEMPLATES", 20)
    rng = random.Random(0)
    noise = [
        " ".join("".join(rng.choices(string.ascii_lowercase[6:], k=6)) for _ in range(4)) for _ in range(200)
    ]
    table = open_table(write_log(tmp_path / "a.log", [*noise, *["job 1 done"] * 3]))
    assert len(table.templates.texts) == 20 and table.templates.texts[0] == "job <*> done"
    assert any("limit" in note for note in table.notes)
    assert list(dredist.read(table)["template"].compute()[:200]) == noise


def test_the_command_compares_two_logs_and_keeps_their_text_inert(tmp_path, capsys):
    usual = [text for text, _ in messages(600)]
    first = write_log(tmp_path / "a.log", [*usual, "backup 1 done"])
    attack = ["Failed password for root from 203.0.113.9 port 22"] * 500
    second = write_log(tmp_path / "b.log", [*usual, *attack, "[bold]odd\x9bJ line"])

    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["templates", str(first), str(second), "--fail-on-alert", *flags])
        assert stop.value.code == 3
        return capsys.readouterr().out

    changed = [row for row in json.loads(run("--json"))["templates"] if row["change"]]
    assert sorted(row["change"] for row in changed) == ["gone", "more", "new"]
    assert changed[0]["count"] - changed[0]["before"] == 500
    assert changed[0]["typical"]["ip"] == {"value": "203.0.113.9", "count": 500}
    shown = run()
    assert "[bold]odd" in shown and "\x9b" not in shown and "1 new, 1 gone" in shown
