"""Training the networks behind `annotate`: first on a large aligned corpus, then on a closely labelled one."""

import copy
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.articulation import read_feature_table
from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS, Utterance
from stopnet.evaluation.splits import Protocol
from stopnet.features.segments import Segments
from stopnet.heads.mlp import MLP
from stopnet.landmarks.learned import DetectorRecipe
from stopnet.landmarks.locate import Locator
from stopnet.model.model import Model
from stopnet.model.registry import build, describe
from stopnet.tokens.selection import Selection
from stopnet.tokens.stops import read_tokens
from stopnet.training.augment import Augmentation
from stopnet.training.examples import MARGIN, Clips, Examples
from stopnet.training.lessons import ClipLesson, CropLesson, CrossEntropy, Lesson
from stopnet.training.recipe import Runtime, Schedule
from stopnet.training.tape import record

SELECTION = Selection("clip-60-120", context="any", voiced=True)
PLACES = ["labial", "alveolar", "velar"]
TABLE = read_feature_table().with_continua()
AUGMENTATION = Augmentation(share=0.6, snr=10.0, jitter=96)
# For each kind: pretraining, fine-tuning, and one in how many pretraining utterances are rehearsed while fine-tuning.
STAGES = {
    "frames": (Schedule(12, 16, 0.005, 0.1, None), Schedule(15, 8, 0.0015, 0.1, None), 30),
    "stops": (Schedule(16, 64, 0.004, 0.1, None), Schedule(10, 64, 0.001, 0.1, None), 5),
}


def _locator(corpus: Corpus) -> Locator:
    """Nothing that was fitted elsewhere, so that the result owes nothing to the bundled detector or its licence."""
    return Locator("auto" if corpus.phones.has_closures or any(each.marks for each in corpus.utterances) else "paper")


def _frame_lesson(model: Model, corpora: list[Corpus], runtime: Runtime) -> Lesson:
    targets = TABLE.targets().to(torch.int8)

    def tape(corpus: Corpus) -> tuple[Tensor, Tensor]:
        def label(utterance: Utterance, milliseconds: int) -> Tensor:
            return targets[TABLE.phones_at(utterance, MS * torch.arange(milliseconds), corpus.phones)]

        return record(corpus.utterances, label)

    audio, labels = map(torch.cat, zip(*map(tape, corpora), strict=True))
    silence, criterion = targets[list(TABLE.rows).index("sil")], CrossEntropy(model.classes, smoothing=0.02)
    return CropLesson(model.front_end, model.heads["learned"], audio, labels, silence, criterion, AUGMENTATION, 32000)


def _stop_lesson(model: Model, corpora: list[Corpus], runtime: Runtime) -> Lesson:
    clips, places = [], []
    for corpus in corpora:
        tokens = read_tokens(corpus, SELECTION, _locator(corpus), Protocol(), runtime)
        clips += [clip for batch in tokens.segments(tokens.train, model.front_end, MARGIN) for clip in batch]
        places += [PLACES.index(stop.place) if stop.place in PLACES else -1 for stop in tokens.stops]
    rows, own = torch.arange(len(places)), Clips(Segments.pad(clips), model.front_end)
    examples = Examples(torch.zeros(0), torch.tensor(places)[:, None], model.labels, rows, rows, rows, clips=own)
    criterion = CrossEntropy(model.classes, smoothing=0.05)
    return ClipLesson(model.front_end, model.heads["learned"], examples, examples[:0], criterion, AUGMENTATION, True)


class Networks:
    """Pretrains once on `extra`, if there is one. `effort` scales every number of epochs."""

    def __init__(self, extra: Corpus | None, effort: float, runtime: Runtime) -> None:
        self.extra, self.effort, self.runtime = extra, effort, runtime
        torch.manual_seed(runtime.seed)
        stops, frames = {"tokens": asdict(SELECTION)}, {"table": TABLE.saved}
        self.starts = {"stops": self._new("stops", "clip_network", {"place": PLACES}, stops)}
        self.starts["frames"] = self._new("frames", "frame_network", TABLE.labels, frames)
        if extra:
            for kind, model in self.starts.items():
                self._train(model, [extra], STAGES[kind][0])

    @staticmethod
    def _new(kind: str, network: str, labels: dict[str, list[str]], settings: dict[str, Any]) -> Model:
        front_end = build({"type": network})
        head = MLP(front_end.sets["network"], 0, sum(map(len, labels.values())))
        return Model(kind, front_end, {"learned": head}, "learned", labels, [], settings)

    def _scaled(self, schedule: Schedule) -> Schedule:
        return replace(schedule, epochs=max(round(schedule.epochs * self.effort), 1))

    def _train(self, model: Model, corpora: list[Corpus], schedule: Schedule) -> Model:
        lesson = _stop_lesson if model.kind == "stops" else _frame_lesson

        def compute() -> dict[str, Tensor]:
            lesson(model, corpora, self.runtime).learn(
                self._scaled(schedule), self.runtime, f"Training on {model.kind}"
            )
            return model.state_dict()

        data = [(corpus.identity, [each.marks for each in corpus.utterances]) for corpus in corpora]
        recipe = describe(model.front_end), model.settings, self._scaled(schedule), AUGMENTATION, self.runtime.seed
        model.load_state_dict(cached(("network", model.state_dict(), data, recipe, self.runtime.device), compute))
        model.speakers = sorted({*model.speakers, *(speaker for corpus in corpora for speaker in corpus.speakers)})
        return model.to(self.runtime.device).eval()

    def fit(self, kind: str, corpus: Corpus) -> Model:
        first, then, step = STAGES[kind]
        if not self.extra:
            return self._train(copy.deepcopy(self.starts[kind]), [corpus], replace(first, epochs=3 * first.epochs))
        rehearsed = replace(self.extra, utterances=self.extra.utterances[::step])
        return self._train(copy.deepcopy(self.starts[kind]), [corpus, rehearsed], then)

    def detector(self, corpus: Corpus, recipe: DetectorRecipe) -> Model:
        """From labelled landmarks. Without them it learns the user's marks, or else what the paper's rules find."""
        recipe = replace(recipe, schedule=self._scaled(recipe.schedule))
        stops = corpus.stops
        if not corpus.phones.has_closures:
            table = _locator(corpus).locate(corpus, stops, torch.arange(len(stops)), Protocol(), self.runtime).train
            stops = [replace(stop, landmarks=own) for stop, own in zip(stops, table.rows(), strict=True)]
        aligned = self.extra and replace(self.extra, utterances=self.extra.utterances[::4])
        return recipe.broaden(recipe.fit(corpus, self.runtime, stops), corpus, stops, aligned, self.runtime)
