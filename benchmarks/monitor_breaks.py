"""Faults to plant in a day's rows. Each has the columns that may be blamed, and a value that names its place."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

Change = Callable[[pd.DataFrame], pd.DataFrame]


class Break(NamedTuple):
    change: Change
    columns: tuple[str, ...] = ()
    place: str = ""


def some(rows: pd.DataFrame, share: float) -> np.ndarray:
    return np.random.default_rng(0).random(len(rows)) < share


def put(
    column: str, value: Callable[[pd.DataFrame], object], where: Callable[[pd.DataFrame], object]
) -> Change:
    return lambda d: d.assign(**{column: d[column].mask(where(d), value(d))})


def scaled(column: str, factor: float, key: str, value: str) -> Break:
    return Break(
        put(column, lambda d: (d[column] * factor).round(), lambda d: d[key] == value), (column,), value
    )


def filled(column: str, value: object, share: float) -> Break:
    return Break(put(column, lambda d: value, lambda d: some(d, share)), (column,))


def swapped(a: str, b: str) -> Break:
    return Break(lambda d: d.assign(**{a: d[b], b: d[a]}), (a, b))


HALF, TWICE = Break(lambda d: d[some(d, 0.5)]), Break(lambda d: pd.concat([d, d]))
# The signals were designed with these in view.
DESIGN = {
    "half the rows": HALF,
    "duplicated": TWICE,
    "nulls": filled("distance", np.nan, 0.2),
    "no UA": Break(lambda d: d[d.carrier != "UA"], ("carrier",), "UA"),
    "no WN": Break(lambda d: d[d.carrier != "WN"], ("carrier",), "WN"),
    "km at LGA": scaled("distance", 1.609, "origin", "LGA"),
    "seconds at LGA": scaled("air_time", 60, "origin", "LGA"),
    "AA renamed": Break(lambda d: d.assign(carrier=d.carrier.replace("AA", "AAL")), ("carrier",), "AA"),
    "zeros": filled("air_time", 0, 0.03),
    "swapped": swapped("air_time", "distance"),
}
OTHER = {
    "evening lost": Break(lambda d: d[d.sched_dep_time < 1600]),
    "a tenth loaded twice": Break(lambda d: pd.concat([d, d[some(d, 0.1)]])),
    "no JFK": Break(lambda d: d[d.origin != "JFK"], ("origin",), "JFK"),
    "dest in lower case": Break(lambda d: d.assign(dest=d.dest.str.lower()), ("dest",)),
    "tailnum cut short": Break(lambda d: d.assign(tailnum=d.tailnum.str[:4]), ("tailnum",)),
    "tailnum unknown": filled("tailnum", "UNKNOWN", 0.05),
    "9999 for a delay": filled("dep_delay", 9999, 0.03),
    "hours for DL": scaled("air_time", 1 / 60, "carrier", "DL"),
    "no distance for B6": Break(
        put("distance", lambda d: np.nan, lambda d: d.carrier == "B6"), ("distance",), "B6"
    ),
    "negative distances": Break(
        put("distance", lambda d: -d.distance, lambda d: some(d, 0.04)), ("distance",)
    ),
    "flight stuck": Break(lambda d: d.assign(flight=1545), ("flight",)),
    "column dropped": Break(lambda d: d.drop(columns="arr_time"), ("arr_time",)),
    "stale times": Break(lambda d: d.assign(time_hour=d.time_hour - pd.Timedelta(days=2)), ("time_hour",)),
    "air_time shuffled": Break(
        lambda d: d.assign(air_time=np.random.default_rng(0).permutation(d.air_time)),
        ("air_time", "distance"),
    ),
    "a tenth more distance": Break(lambda d: d.assign(distance=(d.distance * 1.1).round()), ("distance",)),
}
ELECTRICITY = {
    "half the rows": HALF,
    "duplicated": TWICE,
    "nulls": filled("nswdemand", np.nan, 0.4),
    "zeros": filled("vicdemand", 0, 0.4),
    "price times 100": Break(lambda d: d.assign(nswprice=100 * d.nswprice), ("nswprice",)),
    "transfer stuck": Break(lambda d: d.assign(transfer=d.transfer.iloc[0]), ("transfer",)),
    "swapped": swapped("nswprice", "nswdemand"),
}
SHOP = {
    "pence": Break(lambda d: d.assign(UnitPrice=100 * d.UnitPrice), ("UnitPrice",)),
    "no customers": filled("CustomerID", np.nan, 1),
    "loaded twice": TWICE,
    "renamed home": Break(
        put("Country", lambda d: "UK", lambda d: d.Country == "United Kingdom"), ("Country",)
    ),
    "signs lost": Break(put("Quantity", lambda d: -d.Quantity, lambda d: some(d, 0.4)), ("Quantity",)),
    "cut short": Break(lambda d: d.assign(Description=d.Description.str[:10]), ("Description",)),
    "a year early": Break(
        lambda d: d.assign(InvoiceDate=pd.to_datetime(d.InvoiceDate) - pd.DateOffset(years=1)),
        ("InvoiceDate",),
    ),
    "one invoice": Break(lambda d: d.assign(InvoiceNo=d.InvoiceNo.iloc[0]), ("InvoiceNo",)),
}
# Further breaks, which no target names.
OTHER_SHOP = {
    "numbers start again": Break(
        lambda d: d.assign(InvoiceNo=1 + pd.factorize(d.InvoiceNo)[0]), ("InvoiceNo",)
    ),
    "free goods": filled("UnitPrice", 0.0, 0.3),
    "no descriptions for a third": filled("Description", np.nan, 0.33),
    "countries in capitals": Break(lambda d: d.assign(Country=d.Country.str.upper()), ("Country",)),
    "dozens": Break(lambda d: d.assign(Quantity=12 * d.Quantity), ("Quantity",)),
    "codes padded": Break(lambda d: d.assign(StockCode="SKU-" + d.StockCode), ("StockCode",)),
    "a twentieth arrives": Break(lambda d: d[: len(d) // 20]),
    "one customer": filled("CustomerID", 99999.0, 1),
}
