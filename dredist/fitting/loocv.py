"""The leave-one-out losses that an estimator shows as ``cv_``, and stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dredist.store.fields import Contents
from dredist.store.stored import Stored

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class LossGrid:
    sigmas: np.ndarray
    lams: np.ndarray
    losses: np.ndarray
    """Shape (sigmas, lams)."""

    def to_xarray(self) -> xr.DataArray:
        import xarray as xr

        coords = {"sigma": self.sigmas, "lam": self.lams}
        return xr.DataArray(self.losses, coords=coords, dims=("sigma", "lam"), name="loocv")


class LossGridField:
    def write(self, value: LossGrid, contents: Contents) -> None:
        contents.arrays["sigma"] = (("sigma",), value.sigmas)
        contents.arrays["lam"] = (("lam",), value.lams)
        contents.arrays["loocv"] = (("sigma", "lam"), value.losses)

    def read(self, stored: Stored) -> LossGrid:
        return LossGrid(stored["sigma"], stored["lam"], stored["loocv"])
