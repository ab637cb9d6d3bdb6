"""A fixed set of templates, applied to forms and to messages."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.templates.forms import MAX_FORMS, FormCounts, masked
from dredist.tables.templates.learning import learn_patterns
from dredist.tables.templates.patterns import ANY, VALUE, Pattern, PatternIndex

MAX_TEMPLATES = 4096
BOUND_MET = (
    f"There are more kinds of line than the limit of {MAX_FORMS:,} masked forms or {MAX_TEMPLATES:,} templates. "
    "The rarest lines have their own masked form as their template."
)
_MOST_REMEMBERED = 50_000


@dataclass(frozen=True)
class Templates:
    texts: tuple[str, ...] = ()
    """A form takes the first that it fits, and stands for itself if it fits none."""
    is_cut: bool = field(default=False, compare=False)
    """A bound was met in learning, so that some rare forms have no template."""

    @classmethod
    def learn(cls, counts: FormCounts) -> Templates:
        return cls().extended(counts)

    def extended(self, counts: FormCounts) -> Templates:
        """These templates unchanged, and after them new ones for the forms that fit none."""
        new = counts.to_dict()
        taken = [form for form in new if self.texts and self._fitting(form) is not None]
        for form in taken:
            del new[form]
        learnt = learn_patterns(new, taken)
        return Templates((*self.texts, *learnt[:MAX_TEMPLATES]), counts.is_cut or len(learnt) > MAX_TEMPLATES)

    def of_forms(self, forms: pa.Array) -> pa.DictionaryArray:
        coded = forms.dictionary_encode()
        texts = coded.dictionary
        may_fit = self._may_fit(texts)
        fitted = [self._fitting(form) or form for form in texts.filter(may_fit).to_pylist()]
        texts = pc.replace_with_mask(texts, may_fit, pa.array(fitted, pa.string()))
        return texts.dictionary_encode().take(coded.indices)

    def of_messages(self, messages: pa.StringArray) -> pa.DictionaryArray:
        return self.of_forms(masked(messages))

    def _may_fit(self, forms: pa.StringArray) -> pa.BooleanArray:
        """A quick test in Arrow, which spares Python a log whose every line is different."""
        anchors, lengths = self._anchors
        words = pc.split_pattern(forms, " ")
        passed = np.isin(pc.list_value_length(words).to_numpy(), lengths)
        passed[pc.list_parent_indices(words).filter(pc.is_in(words.flatten(), anchors)).to_numpy()] = True
        return pa.array(passed)

    @cached_property
    def _anchors(self) -> tuple[pa.StringArray, list[int]]:
        """Each template's longest constant word, and the number of words in those that have none."""
        anchors, lengths = [], []
        for words in (text.split(" ") for text in self.texts):
            if constants := [word for word in words if ANY not in word and VALUE not in word]:
                anchors.append(max(constants, key=len))
            else:
                lengths.append(len(words))
        return pa.array(anchors, pa.string()), lengths

    def _fitting(self, form: str) -> str | None:
        remembered = self._remembered
        if form in remembered:
            return remembered[form]
        places = self._index.matches(Pattern.of_form(form))
        text = self.texts[places[0]] if places else None
        if len(remembered) < _MOST_REMEMBERED:
            remembered[form] = text
        return text

    @cached_property
    def _index(self) -> PatternIndex:
        return PatternIndex(map(Pattern.of_template, self.texts))

    @cached_property
    def _remembered(self) -> dict[str, str | None]:
        return {}

    def __reduce__(self) -> tuple[type[Templates], tuple[tuple[str, ...], bool]]:
        """Without the caches."""
        return Templates, (self.texts, self.is_cut)

    def fit_forms(self, forms: pa.Array) -> pa.BooleanArray:
        """Whether each form fits any of the templates."""
        coded = forms.dictionary_encode()
        fits = [self._fitting(form) is not None for form in coded.dictionary.to_pylist()]
        return pa.array(fits, pa.bool_()).take(coded.indices)
