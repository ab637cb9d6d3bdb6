"""A fixed set of templates, applied to forms and to messages."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from dredist.tables.templates.forms import MAX_FORMS, FormCounts, masked
from dredist.tables.templates.learning import learn_patterns
from dredist.tables.templates.patterns import Pattern, PatternIndex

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
        texts = [self._fitting(form) or form for form in coded.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).dictionary_encode().take(coded.indices)

    def of_messages(self, messages: pa.StringArray) -> pa.DictionaryArray:
        return self.of_forms(masked(messages))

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
