"""The sections of an experiment's report that say what its words mean, and how it was run."""

import shlex
from dataclasses import replace

from stopnet import __version__
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.report.page import Section
from stopnet.report.scores import MAJORITY
from stopnet.training.recipes.gmm import GMMRecipe

_SYSTEMS = {
    "dct": "Gaussian mixtures on the two-dimensional cosine transform of each block of the spectrogram.",
    "bvp": "Gaussian mixtures on a polynomial surface in time and frequency, fitted to each block of the spectrogram.",
    "product": "The product of the likelihoods from the Gaussian mixtures of each set of features.",
    "tuned": "The Gaussian mixtures, trained further by gradient to tell the classes apart.",
    "learned": "The Gaussian mixtures, trained further by gradient together with their front end.",
    "mlp": "A multilayer perceptron, or a linear classifier if it has no hidden units.",
    "svm": "Support vector machines.",
    "svm_no_window": "Support vector machines on each frame alone, without its neighbours.",
    "hinge": "A kernel classifier that is trained by gradient on the hinge loss of a support vector machine.",
    "ridge": "Ridge regression on the classes.",
    "search": "The features and the head that did best in inner folds of each fold's own training data.",
    "no_audio_commonest": "A guess without audio: the commonest class in training.",
    "no_audio_word": "A guess without audio, from the word.",
    "no_audio_neighbours": "A guess without audio, from the phones on each side.",
}
_TOKEN_INTERVAL = (
    "Wilson's interval for the accuracy. It treats tokens as independent, so it is too narrow where speakers differ. "
    "stopnet compare gives intervals over speakers."
)
_FRAME_INTERVAL = (
    "Wilson's interval for the accuracy, widened for how much the utterances differ and for how few they are. "
    "It is too narrow where speakers differ. stopnet compare gives intervals over speakers."
)
_WORD_INTERVAL = (
    "Wilson's interval for the accuracy, widened for how much the words differ and for how few they are. "
    "It is within speakers: it holds for other words in the same voices, and not for anyone else."
)


def _system_meaning(system: str, is_default: bool, settings: Settings) -> str:
    if system in _SYSTEMS and system != settings.system:
        return _SYSTEMS[system]
    rival_names = ("rival", settings.rival_system, getattr(settings.rival, "system", None))
    if settings.rival and system in rival_names and not is_default:
        features = "features of its own" if settings.rival_features else "the same features"
        return f"The rival head, which {type(settings.rival).__name__} fits on {features}."
    if isinstance(settings.head, GMMRecipe) and system != settings.system:
        return f"Gaussian mixtures on the features that the front end calls {system}."
    return f"The head that {type(settings.head).__name__} fits, on the features that this run's settings name."


def _interval_meaning(settings: Settings) -> str:
    if settings.protocol.is_within_speakers:
        return _WORD_INTERVAL
    return _TOKEN_INTERVAL if settings.kind.startswith("stop") else _FRAME_INTERVAL


def _meanings(outcome: Outcome, settings: Settings) -> Section:
    systems = dict.fromkeys(system for systems in outcome.scores.values() for system in systems)
    default = outcome.details.get("default")
    rows = [
        [
            f"{system} (the default)" if system == default else system,
            _system_meaning(system, system == default, settings),
        ]
        for system in systems
    ]
    rows.append([MAJORITY, "The accuracy of always naming the commonest class. A useful system does better."])
    rows.append(["95% interval", _interval_meaning(settings)])
    if settings.kind == "stops":
        span = settings.tokens.span
        rows.append([f"interval {span.interval}", f"The audio that is heard of each token: {span.in_words}."])
    text = "A system is one way to classify. The default is the one that a saved model uses."
    return Section("What the names mean", text, ["name", "meaning"], rows, is_prose=True)


def _how_it_was_run(outcome: Outcome, settings: Settings, overrides: list[str]) -> Section:
    rows = [["experiment", settings.name], ["seed", str(settings.runtime.seed)]]
    if settings.kind in ("stops", "frames"):
        rows.append(["folds", f"{len(outcome.details['folds'])}, {settings.protocol.summary}"])
    elif _is_classifying(settings):
        rows.append(["folds", settings.protocol.summary])
    rows += [["overrides", shlex.join(overrides) or "none"], ["stopnet", __version__]]
    text = "Every other setting is in .hydra/config.yaml."
    return Section("How it was run", text, ["setting", "value"], rows, is_prose=True)


def _is_classifying(settings: Settings) -> bool:
    return settings.kind.startswith(("stop", "frame"))


def report_title(settings: Settings, overrides: list[str]) -> str:
    """Return the experiment's title, unless the overrides have changed the task that it was written for."""
    overridden = {override.partition("=")[0].lstrip("+") for override in overrides}
    if settings.kind == "stops" and "tokens.classes" in overridden and "title" not in overridden:
        return f"Stops classified by {settings.tokens.task}"
    return settings.title


def with_explanation(outcome: Outcome, settings: Settings, overrides: list[str]) -> Outcome:
    """Return the outcome with the explaining sections after its first, which is the table that they explain."""
    first, *others = outcome.sections
    meanings = [_meanings(outcome, settings)] if _is_classifying(settings) and outcome.scores else []
    return replace(outcome, sections=[first, *meanings, _how_it_was_run(outcome, settings, overrides), *others])
