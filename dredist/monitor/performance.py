"""A model's estimated performance on each snapshot, which the signals then follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dredist.engine.inputs import open_table
from dredist.errors import InputError
from dredist.monitor.baselines import NORMAL_MEMORY
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.listing import Snapshot
from dredist.monitor.names import digest
from dredist.monitor.opening import open_snapshot
from dredist.monitor.signals.window import Estimate
from dredist.tables.files import redact
from dredist.tables.names import find_name


def estimate_recent(history: History, config: Config, snapshots: list[Snapshot]) -> Iterator[tuple[str, str]]:
    """Bring the estimates of new and recent snapshots up to date. Yields each one that failed, with the reason."""
    wanted, generation = config.performance, history.state.generations[-1]
    if not (wanted.reference and wanted.label and wanted.prediction):
        return
    # It loads scikit-learn's ensembles, which other runs do not need.
    from dredist.jobs.performance.job import FEWEST_ROWS, estimate_performance

    labelled = replace(open_table(config.resolve(wanted.reference)), name=redact(wanted.reference))
    exclude = [
        name for name in config.exclude if find_name(name, labelled.columns) not in (None, wanted.prediction)
    ]
    key = digest([wanted.model_dump_json(), labelled.token, *exclude])
    names, encoder = generation.names(), history.basis(generation).encoder
    followed = [
        k for k, name in enumerate(names) if (own := generation.entries[name].performance) and own.key == key
    ]
    due = {*names[-NORMAL_MEMORY:], *(names[followed[0] :] if followed else ())}
    for snapshot in (each for each in snapshots if each.name in due):
        entry = generation.entries[snapshot.name]
        if entry.rows < FEWEST_ROWS or (entry.performance and entry.performance.key == key):
            continue
        try:
            found = estimate_performance(
                labelled, open_snapshot(snapshot, config.source, history.state, encoder), None,
                label=wanted.label, prediction=wanted.prediction, metric=wanted.metric, positive=wanted.positive,
                columns=None, exclude=exclude, random_state=config.seed,
            )  # fmt: skip
        except FileNotFoundError:  # An old version that was cleaned up.
            continue
        except InputError as error:
            yield snapshot.name, f"The performance on {snapshot.name} was not estimated. {error}"
            continue
        entry.performance = Estimate(
            key=key, label=wanted.label, metric=found.metric, estimate=found.estimate, interval=found.interval,
            reference=found.reference, actual=found.actual, warnings=found.warnings,
        )  # fmt: skip
