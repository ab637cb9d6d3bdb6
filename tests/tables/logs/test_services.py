"""The column ``service``, from the names of files and folders."""

import pytest

import dredist
from dredist.engine.inputs import open_tables
from dredist.tables.services import service_names

HASH = "0123456789abcdef" * 4


@pytest.mark.parametrize(
    "expected",
    [
        {
            "cart.log.2.gz": "cart",
            "cart-2024-03-15.log": "cart",
            "cart2.log": "cart2",
            "pay-error.log": "pay",
        },
        {"cart/app.log": "cart", "pay/2024/03/stdout.log": "pay"},
        {"cart/main.log": "cart", "pay/main.log": "pay"},
        {f"cart-7d9f-x1_shop_cart-{HASH}.log": "cart", f"pay-0_shop_pay-{HASH}.log": "pay"},
        {"shop_cart-0_12ab/cart/0.log": "cart", "shop_pay-0_34cd/pay/1.log.20240315-101010.gz": "pay"},
    ],
)
def test_names(expected):
    assert list(service_names([f"/var/today/{path}" for path in expected]).values()) == list(
        expected.values()
    )


@pytest.mark.parametrize(
    "paths",
    [
        "auth.log auth.log.1 auth.log-20240315.gz",
        "monday.log tuesday.log",
        "day1.log day2.log",
        "2024-01/a.log 2024-02/a.log",
    ],
)
def test_rotation_and_dates_make_no_services(paths):
    assert len(set(service_names([f"/logs/{path}" for path in paths.split()]).values())) == 1


def test_logs_that_are_compared_have_services_if_they_share_one(tmp_path):
    for name in ("all/cart", "all/pay", "one/pay", "other/thing"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.log").write_text(
            "2024-03-15 14:05:09 INFO up\n2024-03-15 14:05:09 INFO to service=db\n"
        )

    def services(other):
        tables = open_tables(reference=tmp_path / "all", data=tmp_path / other)
        return [dredist.read(table)["service"].compute().dropna().tolist() for table in tables]

    assert services("one") == [["cart", "db", "pay", "db"], ["pay", "db"]]
    assert services("other") == [["db", "db"], ["db"]]
