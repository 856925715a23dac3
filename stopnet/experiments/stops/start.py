"""The model from which an end-to-end head starts, where it suits the experiment."""

from dataclasses import replace
from typing import TypeVar

from torch import nn

from stopnet.corpus.identity import Speaker
from stopnet.corpus.source import Corpus
from stopnet.experiments.settings import Settings
from stopnet.model.model import Model
from stopnet.model.registry import describe
from stopnet.model.storage import load_model
from stopnet.runtime.progress import say
from stopnet.tokens.selection import Selection
from stopnet.tokens.tokens import Tokens
from stopnet.training.recipes.gmm import EndToEndRecipe

AnyRecipe = TypeVar("AnyRecipe")


def _objection(start: Model, corpus: Corpus, tokens: Tokens, front_end: nn.Module) -> str | None:
    if any(map(start.was_trained_on, corpus.identities.values())):
        return "was trained on some of these speakers"
    if start.labels != {tokens.selection.task: tokens.labels}:
        return "has other classes"
    if Selection(**start.settings["tokens"]).span != tokens.selection.span:
        return "hears another interval"
    if type(start.front_end) is not type(front_end) or describe(start.front_end) != describe(front_end):
        return "has other features"
    return None


def check_starts(
    settings: Settings, corpus: Corpus, tokens: Tokens, front_end: nn.Module
) -> tuple[Settings, list[Speaker]]:
    """The settings without any start that does not suit, and the speakers whom the remaining starts have heard."""
    speakers: list[Speaker] = []

    def checked(recipe: AnyRecipe) -> AnyRecipe:
        if not isinstance(recipe, EndToEndRecipe) or not recipe.start:
            return recipe
        start = load_model(recipe.start)
        if objection := _objection(start, corpus, tokens, front_end):
            say(f"The model {recipe.start} {objection}, so training starts from EM instead.")
            return replace(recipe, start=None)
        speakers.extend(start.trained_on)
        return recipe

    return replace(settings, head=checked(settings.head), rival=checked(settings.rival)), speakers
