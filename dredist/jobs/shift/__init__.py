"""Has the data shifted, by how much, what changed and where?"""

from dredist.jobs.shift.job import find_shift
from dredist.jobs.shift.result import ShiftResult

__all__ = ["ShiftResult", "find_shift"]
