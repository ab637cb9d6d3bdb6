"""Free text that is made from templates, such as a column of log messages, is encoded by its template."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.coders import LevelCoder
from dredist.encoding.views import Views
from dredist.tables.templates.forms import FormCounts, masked
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import decoded
from dredist.types import Integers

_FEWEST_WORDS = 3
_LEAST_GAIN = 3


@dataclass(frozen=True)
class TemplateCoder(LevelCoder):
    """The levels are templates."""

    templates: tuple[str, ...] = ()

    @classmethod
    def of_messages(cls, text: pa.StringArray) -> TemplateCoder | None:
        """None unless the values are sentences, and templates recur where the values themselves do not."""
        present = text.drop_null()
        if not len(present) or _share_of_sentences(present) < 0.5:
            return None
        forms = masked(text)
        templates = Templates.learn(FormCounts.of(forms))
        levels = decoded(templates.of_forms(forms))
        lone_values, lone_templates = _share_seen_once(present), _share_seen_once(levels.drop_null())
        if lone_values < 0.1 or lone_templates * _LEAST_GAIN > lone_values:
            return None
        coder = LevelCoder.learn("value", levels)
        return cls(**asdict(coder), templates=templates.texts)

    def codes(self, views: Views) -> Integers:
        return super().codes(Views(self.frozen.of_messages(views.text("value"))))

    @cached_property
    def frozen(self) -> Templates:
        return Templates(self.templates)


def _share_of_sentences(text: pa.StringArray) -> float:
    return pc.mean(pc.greater_equal(pc.count_substring(text, " "), _FEWEST_WORDS - 1)).as_py()


def _share_seen_once(text: pa.StringArray) -> float:
    return float((pc.value_counts(text).field("counts").to_numpy() == 1).sum() / len(text))
