"""Every public name is documented, and its examples give what they show."""

import doctest
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

import dredist

NAMES = [name for name in dredist.__all__ if name != "__version__"]


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_describes_every_parameter_and_the_result(name):
    public = getattr(dredist, name)
    sections = NumpyDocString(inspect.getdoc(public))
    described = {each.strip() for item in sections["Parameters"] for each in item.name.split(",")}
    taken = {"message"} if public is dredist.InputError else set(inspect.signature(public).parameters)
    assert described == taken
    assert inspect.isclass(public) or sections["Returns"]


@pytest.mark.parametrize("name", NAMES)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(dredist, name)), {}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0
