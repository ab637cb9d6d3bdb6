import pytest

from dredist.findings.wording import share_in_words


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0, "0%"),
        (1e-9, "0.0000001%"),
        (0.00123, "0.12%"),
        (0.05, "5%"),
        (0.0999, "10%"),
        (0.456, "46%"),
        (1, "100%"),
    ],
)
def test_percent(share, shown):
    assert share_in_words(share) == shown
