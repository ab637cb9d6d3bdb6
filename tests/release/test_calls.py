"""Every call that worked against a release still works: its names, arguments, commands and flags.

``calls-v1.json`` is ``describe()`` as commit 1c53720 gives it. It is never regenerated.
"""

import inspect
import json
from pathlib import Path

import pytest
import typer.main

import dredist
from dredist.cli.app import build_app


def parameters(function):
    return [
        {"name": p.name, "kind": p.kind.name, "default": None if p.default is p.empty else repr(p.default)}
        for p in inspect.signature(function).parameters.values()
    ]


def python_calls():
    calls = {}
    for name in dredist.__all__:
        value = getattr(dredist, name)
        if name == "InputError" or not callable(value):
            continue
        calls[name] = parameters(value)
        for method, function in inspect.getmembers(value, callable) if inspect.isclass(value) else ():
            if not method.startswith(("_", "set_")) and function.__module__.startswith("dredist"):
                calls[f"{name}.{method}"] = parameters(function)
    return calls


def commands(command, words=()):
    if hasattr(command, "commands"):
        return {
            k: v for name, sub in command.commands.items() for k, v in commands(sub, (*words, name)).items()
        }
    positional = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p not in positional]
    return {
        " ".join(words): {
            "arguments": [p.required for p in positional],
            "flags": {flag: repr(p.default) for p in options for flag in (*p.opts, *p.secondary_opts)},
            "required_flags": [p.opts[0] for p in options if p.required],
        }
    }


def describe():
    return {
        "names": sorted(dredist.__all__),
        "calls": python_calls(),
        "commands": commands(typer.main.get_command(build_app())),
    }


PINNED = Path(__file__).with_name("calls-v1.json")


@pytest.fixture(scope="module")
def released():
    released = json.loads(PINNED.read_text())
    # CHANGELOG.md has the upgrade step.
    next(each for each in released["calls"]["shift"] if each["name"] == "threshold")["default"] = "None"
    released["commands"]["shift"]["flags"]["--threshold"] = "None"
    return released


@pytest.fixture(scope="module")
def now():
    return describe()


def test_released_names_remain(released, now):
    assert set(released["names"]) <= set(now["names"])
    assert issubclass(dredist.InputError, ValueError)


def test_released_arguments_keep_their_names_places_and_defaults(released, now):
    for call, before in released["calls"].items():
        after = {p["name"]: (place, p) for place, p in enumerate(now["calls"][call])}
        for place, old in enumerate(before):
            new_place, new = after.pop(old["name"])
            assert new["kind"] == old["kind"], (call, old)
            assert old["kind"] in ("KEYWORD_ONLY", "VAR_KEYWORD") or new_place == place, (call, old)
            assert old["default"] in (None, new["default"]), (call, old)
        required = [name for name, (_, p) in after.items() if p["default"] is None and "VAR" not in p["kind"]]
        assert required == [], call


def test_released_commands_keep_their_arguments_flags_and_defaults(released, now):
    for name, before in released["commands"].items():
        after = now["commands"][name]
        assert before["flags"].items() <= after["flags"].items(), name
        assert set(after["required_flags"]) <= set(before["required_flags"]), name
        assert len(after["arguments"]) >= len(before["arguments"]), name
        assert sum(after["arguments"]) <= sum(before["arguments"]), name
