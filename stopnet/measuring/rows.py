"""From timed stops to the rows of a table."""

from collections.abc import Sequence

from stopnet.measuring.batch import StopBatch
from stopnet.measuring.columns import Column, Row
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.runtime.devices import batch_stops
from stopnet.runtime.threads import for_each_batch


def rows_of(stops: StopBatch, columns: Sequence[Column]) -> list[Row]:
    """Return a row for each stop, with these `columns`."""
    names = [column.name for column in columns]

    def measure(batch: StopBatch) -> list[Row]:
        cells = [column.cells(batch) for column in columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]

    size = batch_stops(stops.models.device)
    batches = (stops[start : start + size] for start in range(0, len(stops.tokens), size))
    return [row for rows in for_each_batch(measure, batches, stops.models.device) for row in rows]


def rows_by_source(sources: Sequence[UtteranceAudio], stops: StopBatch, columns: Sequence[Column]) -> list[list[Row]]:
    """Return the rows of the `stops`, in a list for each of their `sources`."""
    rows: dict[UtteranceAudio, list[Row]] = {source: [] for source in sources}
    for token, row in zip(stops.tokens, rows_of(stops, columns), strict=True):
        rows[token.source].append(row)
    return list(rows.values())
