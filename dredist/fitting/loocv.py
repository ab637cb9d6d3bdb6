"""The leave-one-out losses that an estimator shows as ``cv_``, and stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dredist.store.stored import Stored

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class LossGrid:
    sigmas: np.ndarray
    lams: np.ndarray
    losses: np.ndarray
    """Shape (sigmas, lams)."""

    @classmethod
    def read(cls, stored: Stored) -> LossGrid:
        return cls(stored["sigma"], stored["lam"], stored["loocv"])

    def stored_arrays(self) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        return {
            "sigma": (("sigma",), self.sigmas),
            "lam": (("lam",), self.lams),
            "loocv": (("sigma", "lam"), self.losses),
        }

    def to_xarray(self) -> xr.DataArray:
        import xarray as xr

        coords = {"sigma": self.sigmas, "lam": self.lams}
        return xr.DataArray(self.losses, coords=coords, dims=("sigma", "lam"), name="loocv")
