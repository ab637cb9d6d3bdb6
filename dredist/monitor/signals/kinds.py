"""Every kind of signal. Where several of one severity depart in one column, the first here gives the finding."""

from dredist.monitor.signals import of_categories, of_columns, of_keys, of_models, of_tables

KINDS = (
    of_tables.RULES,
    of_tables.SCHEMA,
    of_tables.ADDITIONS,
    of_tables.DUPLICATES,
    of_keys.REPEATED_KEYS,
    of_tables.KEYS,
    of_tables.REPEATS,
    of_tables.ROWS,
    of_keys.MEMBERSHIP,
    of_models.PERFORMANCE,
    of_columns.MISSING_VALUES,
    of_columns.EMPTY,
    of_columns.INVALID,
    of_columns.ZEROS,
    of_columns.SENTINELS,
    of_columns.COMMONEST,
    of_columns.CONSTANT,
    of_columns.NEGATIVES,
    of_keys.FALLS,
    of_columns.STEPS,
    of_columns.TIMES,
    of_categories.VALUES,
    of_categories.UNSEEN,
    of_categories.WITHIN_SEGMENTS,
    of_columns.QUANTILES,
    of_columns.MEANS,
    of_keys.CHANGED,
    of_keys.SIZES,
    of_columns.ENDS,
)
EFFECT, ARRIVAL, UNREADABLE = "effect", "arrival", "unreadable"
"""The findings that come from no tally: the joint effect, and a snapshot that never came or cannot be read."""
EFFECT_SHARE = 0.4
SHARE = (1 - EFFECT_SHARE) / len(KINDS)
"""Of ``alert.false_alarms``: the joint effect's, and each kind's."""
NAMES = (*dict.fromkeys(kind.name for kind in KINDS), EFFECT, ARRIVAL)
