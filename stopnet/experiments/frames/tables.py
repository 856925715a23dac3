"""The tables and figures of a report on frames."""

import statistics
from collections.abc import Iterable
from typing import Any

from stopnet.audio.units import SAMPLE_RATE
from stopnet.evaluation.frames import changes
from stopnet.evaluation.metrics import confusions
from stopnet.experiments.frames.scores import FrameResults
from stopnet.experiments.outcome import Table
from stopnet.phonetics.articulation import UNSCORED
from stopnet.report.page import Section
from stopnet.report.scores import accuracy_table, confusion_figure, majority_of, significance_table, speaker_table

CONFUSIONS = 12


def _main_table(results: FrameResults, title: str) -> Section:
    table = accuracy_table(title, results.by_task, "frames")
    majority = statistics.fmean(majority_of(systems) or 0 for systems in results.by_task.values())
    mean = [["mean", *results.means.values(), majority, None]] if len(results.by_task) > 1 else []
    text = "Percent, with 95% intervals over whole utterances."
    return Section(title, text, table.header, [*table.rows, *mean])


def _chance_and_changes(results: FrameResults) -> Section:
    rows = []
    for task, systems in results.by_task.items():
        in_labels = changes(results.tested.truth[:, results.columns[task]], results.utterances)
        chance = next(iter(systems.values()))["chance"]
        rows.append([task, chance, in_labels, *(score["label_changes"] for score in systems.values())])
    header = ["feature", "chance %", "changes in the labels", *(f"changes: {system}" for system in results.scores)]
    return Section("Chance level, and label changes between frames", "Chance leaves silence out.", header, rows)


def _accuracy_by_value(results: FrameResults) -> Section:
    rows = [
        [f"{task}: {name}", value["share"], *(score["values"][name]["accuracy"] for score in systems.values())]
        for task, systems in results.by_task.items()
        for name, value in next(iter(systems.values()))["values"].items()
    ]
    return Section("Accuracy by value", "", ["value", "% of frames", *results.scores], rows)


def _confusions_by_value(results: FrameResults, system: str) -> Section:
    rows = [
        (task, name, other, share)
        for task, systems in results.by_task.items()
        for name, value in systems[system]["values"].items()
        for other, share in value["taken_for"].items()
        if other != name
    ]
    rows.sort(key=lambda row: -row[3])
    header = ["feature", "value", "taken for", "% of its frames"]
    return Section(f"Most frequent confusions: {system}", "", header, rows[:CONFUSIONS])


def _confusions_by_phone(results: FrameResults, system: str) -> Section:
    phones = results.frames.phones[results.tested.rows]
    names = list(results.frames.table.rows)
    truths = results.frames.table.targets()
    rows = []
    for task, column in results.columns.items():
        values = results.tested.labels[task]
        counts = confusions(phones, results.predicted[system][:, column], len(names), len(values))
        for phone, value in counts.nonzero().tolist():
            if truths[phone, column] not in (UNSCORED, value):
                count = int(counts[phone, value])
                rows.append((task, names[phone], values[value], 100 * count / int(counts[phone].sum()), count))
    rows.sort(key=lambda row: -row[4])
    header = ["feature", "phone", "taken for", "% of its frames", "frames"]
    return Section(f"Most frequent confusions by phone: {system}", "", header, rows[:CONFUSIONS])


def _by_speaker(results: FrameResults) -> Section:
    columns = list(results.columns.values())
    truth = results.tested.truth[:, columns]
    scored = (truth >= 0).sum(1).clamp(min=1)
    correct = {system: (classes[:, columns] == truth).sum(1) / scored for system, classes in results.predicted.items()}
    speakers = results.tested.speakers[results.tested.rows]
    return speaker_table(results.frames.corpus.speakers, speakers, correct, "frames", truth)


def frame_sections(results: FrameResults, title: str) -> list[Section]:
    sections = [_main_table(results, title)]
    if results.forgive:
        lenient = {
            task: {system: score["forgiving"] | {"majority": score["majority"]} for system, score in systems.items()}
            for task, systems in results.by_task.items()
        }
        sections.append(accuracy_table(f"Forgiving ±{results.forgive} frames at phone boundaries", lenient, "frames"))
    sections += [_chance_and_changes(results), _accuracy_by_value(results)]
    text = (
        "A small p says that two systems differ by more than chance. The test is a paired permutation test on whole "
        "utterances. For a test over speakers, corrected for several pairs, use stopnet compare RUN:SYSTEM RUN:SYSTEM."
    )
    sections += significance_table("Significance", text, results.significance)
    for system in results.scores:
        sections += [_confusions_by_value(results, system), _confusions_by_phone(results, system)]
    return [*sections, confusion_figure(results.by_task), _by_speaker(results)]


def frame_predictions(results: FrameResults, folds: list[str]) -> Table:
    """A row for each frame: each feature's true value, and each system's value or continuous score."""
    tested = results.tested
    columns: dict[str, Iterable[Any]] = {}
    for column, (task, names) in enumerate(tested.labels.items()):
        columns[task] = map([*names, ""].__getitem__, tested.truth[:, column].tolist())
        for system, values in results.scores.items():
            part = values.split(tested.classes, dim=1)[column]
            if task in results.columns:
                columns[f"{task}_{system}"] = map(names.__getitem__, part.argmax(1).tolist())
            else:
                columns[f"{task}_{system}"] = (part[:, 1] - part[:, 0]).double().round(decimals=3).tolist()
    utterances = [results.frames.corpus.utterances[number] for number in results.utterances.tolist()]
    times = (results.frames.times[tested.rows].double() / SAMPLE_RATE).tolist()
    phones = map(list(results.frames.table.rows).__getitem__, results.frames.phones[tested.rows].tolist())
    cells = zip(utterances, times, phones, folds, *columns.values(), strict=True)
    rows = ([str(utterance.path), utterance.speaker, *rest] for utterance, *rest in cells)
    return Table(["file", "speaker", "time", "phone", "fold", *columns], rows)
