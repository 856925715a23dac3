"""The aligner's searches, against plain enumeration."""

import itertools

import numpy as np
import pytest
import torch

from stopnet.alignment import passages
from stopnet.alignment.carriers import learn_carrier
from stopnet.alignment.graph import HURRY_COSTS, Graph
from stopnet.alignment.lexicon import Word
from stopnet.alignment.order import FROM_THE_TOP, MOVES, RUNS, forward_backward
from stopnet.alignment.passages import Passage, cut_short
from stopnet.alignment.readings import find_readings
from stopnet.alignment.scores import ANY_SPEECH, ANYTHING, NAT, NOTHING, PAUSE, SILENT, PhoneClasses
from stopnet.alignment.search import best_paths
from stopnet.alignment.spotting import HURRY_COST, Phrases, in_steps, spot
from stopnet.alignment.words import time_words
from stopnet.phonetics.phones import load_phones

CLASSES = PhoneClasses(load_phones("ipa"))


def word(*pronunciations):
    return Word(pronunciations[0], tuple(tuple(each.split()) for each in pronunciations))


def random_scores(frames):
    scores = torch.randint(-9 * NAT, 1, (NOTHING + 1, frames), dtype=torch.int16)
    scores[ANYTHING] = scores[SILENT].clamp(min=-2 * NAT)
    scores[NOTHING] = -18 * NAT
    return scores


def clear_scores(sounds):
    """For frames that plainly have these classes."""
    scores = torch.full((NOTHING + 1, len(sounds)), -6 * NAT, dtype=torch.int16)
    scores[sounds, range(len(sounds))] = 0
    scores[ANYTHING] = scores[SILENT].clamp(min=-2 * NAT)
    scores[ANY_SPEECH] = -2 * NAT
    scores[PAUSE] = scores[SILENT].clamp(min=-3 * NAT)
    scores[NOTHING] = -18 * NAT
    return scores


def hurry(node, frames):
    costs = dict(enumerate(HURRY_COSTS, node.shortest))
    return 0 if node.word is None else costs.get(frames, 0)


def best_score(graph, scores):
    """By trying every start of every node."""
    frames = scores.shape[1]
    exits = np.full((len(graph.nodes), frames + 1), -np.inf)
    exits[0, 0] = 0
    for index, node in list(enumerate(graph.nodes))[1:]:
        for start, end in itertools.combinations_with_replacement(range(frames + 1), 2):
            if end - start >= node.shortest:
                entry = max(exits[source, start] - cost for source, cost in node.sources)
                own = scores[node.sound, start:end].sum() - hurry(node, end - start)
                exits[index, end] = max(exits[index, end], entry + own)
    return exits[-1, -1]


def path_score(graph, path):
    nodes = [0, *(segment.node for segment in path)]
    costs = [dict(graph.nodes[node].sources)[source] for source, node in itertools.pairwise(nodes)]
    hurried = sum(hurry(graph.nodes[each.node], each.end - each.start) for each in path)
    return sum(segment.score for segment in path) - sum(costs) - hurried


def test_a_batch_of_graphs_gets_the_best_paths():
    texts = [[word("p a", "b a t")], [word("a"), Word("unknown"), word("tʰ i", "k")], [word("s t a p")]]
    cases = [(Graph(words, CLASSES, omit), frames) for words in texts for omit in (0, 1) for frames in (0, 7, 30)]
    graphs = [graph for graph, _ in cases]
    scores = [random_scores(frames) for _, frames in cases]
    paths = best_paths(graphs, scores)
    assert 0 < paths.count([]) < len(paths) / 2
    for graph, own, path in zip(graphs, scores, paths, strict=True):
        assert (path_score(graph, path) if path else -np.inf) == best_score(graph, own.numpy().astype(int))
        assert not path or [each.start for each in path] + [own.shape[1]] == [0] + [each.end for each in path]
        assert best_paths([graph], [own]) == [path]


@pytest.mark.parametrize("most_edge_gain", [0, 30])
def test_spotting_finds_the_best_stretch_for_each_phrase(most_edge_gain):
    steps = random_scores(12)
    gains = (steps - steps[ANYTHING]).numpy() / NAT
    start_gains, end_gains = torch.randint(most_edge_gain + 1, (2, 13), dtype=torch.int32)
    phrases = Phrases([[word("p a")], [Word("unknown")], [word("i"), word("s")]], CLASSES)
    spots = spot(steps, phrases, least_gain=-1e4, edge_gains=(NAT * start_gains, NAT * end_gains))
    assert set(spots.phrases.tolist()) == {0, 2}
    for phrase, labels in ((0, ["p", "a"]), (2, ["i", "", "s"])):
        offers = []
        for edges in itertools.combinations_with_replacement(range(13), len(labels) + 1):
            parts = list(zip(labels, edges, edges[1:], strict=False))
            if all(start < end for label, start, end in parts if label):
                gain = sum(gains[CLASSES.of(label)[0], start:end].sum() for label, start, end in parts)
                gain += int(start_gains[edges[0]] + end_gains[edges[-1]])
                hurried = sum(end - start == 1 for label, start, end in parts if label)
                offers.append((gain - hurried * HURRY_COST / NAT, edges[0], edges[-1]))
        own = spots.only(spots.phrases == phrase)
        _, start, end, gain = (column.item() for column in own.only(own.gains.argmax()))
        assert (gain, start, end) in offers and gain == max(offers)[0]


RHYMES = [f"{first} {vowel} {last}" for first in "ptk" for vowel in "ai" for last in "ptk"]


def list_session(spoken_items, before="", after=""):
    """Its scores, with a pause after each of `spoken_items`, and the frames where they start."""
    sounds = []
    starts = []
    for item in spoken_items:
        starts.append(len(sounds) + 9 * len(before.split()))
        sounds += [CLASSES.of(phone)[0] for phone in f"{before} {item} {after}".split() for _ in range(9)]
        sounds += [SILENT] * 60
    return clear_scores(sounds), starts


@pytest.mark.parametrize(("before", "after"), [("p a s", "t i n"), ("p a s", ""), ("", "t i n")])
def test_an_unnamed_carrier_is_learned_although_its_words_are_like_the_items(before, after):
    order = np.random.default_rng(0).permutation(len(RHYMES)).tolist()
    scores, starts = list_session([RHYMES[item] for item in order], before, after)
    phrases = Phrases([[word(item)] for item in RHYMES], CLASSES)
    readings = find_readings(scores, phrases, range(len(RHYMES)))
    assert [(each.item, each.start) for each in readings] == list(zip(order, starts, strict=True))
    steps = in_steps(scores)
    carrier = learn_carrier(steps, spot(steps, phrases).best_first())
    assert [side is not None for side in carrier] == [bool(before), bool(after)]


def test_speech_that_is_like_no_item_has_no_readings():
    scores, _ = list_session(["s m u l o n"] * 8)
    assert find_readings(scores, Phrases([[word("p a t i k a")]], CLASSES), [0]) == []


def test_a_carrier_is_learned_after_twelve_hours_of_silence():
    steps = in_steps(list_session(RHYMES, before="p a s")[0])
    spots = spot(steps, Phrases([[word(item)] for item in RHYMES], CLASSES)).best_first()
    steps_in_an_hour = 120_000
    delay = 12 * steps_in_an_hour
    delayed_steps = torch.cat([steps[:, -1:].expand(-1, delay), steps], dim=1)
    delayed_spots = spots._replace(starts=spots.starts + delay, ends=spots.ends + delay)
    gains = learn_carrier(steps, spots).found_in(steps).before.gains
    delayed_gains = learn_carrier(delayed_steps, delayed_spots).found_in(delayed_steps).before.gains
    assert gains.any() and torch.equal(delayed_gains[delay:], gains) and not delayed_gains[:delay].any()


@pytest.mark.parametrize("list_length", [2, 3, len(RHYMES)])
def test_quick_repetitions_are_no_carrier(list_length):
    """The speaker's vowels are not the list's, so what was heard once fits its repetitions better than any item."""
    items = RHYMES[:list_length]
    scores, _ = list_session([" ".join([item.replace("a", "a o").replace("i", "i e")] * 3) for item in items * 3])
    steps = in_steps(scores)
    spots = spot(steps, Phrases([[word(item)] for item in items], CLASSES), least_gain=-20).best_first()
    assert (spots.gains > 0).any() and not learn_carrier(steps, spots).is_heard


def test_the_order_of_a_list_gives_the_posteriors_of_every_possible_reading():
    random = np.random.default_rng(0)
    length = 5
    items = random.integers(length, size=(4, 2))
    log_odds = random.normal(size=items.shape)
    moves = random.dirichlet(np.ones(len(MOVES) + 1), RUNS).T
    expected = np.zeros(items.shape)
    counts = np.zeros(moves.shape)
    total = 0.0
    choices = [None, *itertools.product(range(2), range(len(moves)))]
    for first, story in itertools.product(range(length), itertools.product(choices, repeat=len(items))):
        item, run, chance, made = first, 0, (1 - FROM_THE_TOP) / length + FROM_THE_TOP * (first == length - 1), []
        for stretch, (candidate, move) in ((at, choice) for at, choice in enumerate(story) if choice):
            said = items[stretch, candidate]
            leads_there = (item + MOVES[move]) % length == said if move < len(MOVES) else 1 / length
            chance *= moves[move, run] * leads_there * np.exp(log_odds[stretch, candidate])
            if not chance:
                break
            made.append((stretch, candidate, move, run))
            item, run = said, run + 1 if move == 0 else 0
        total += chance
        for stretch, candidate, move, run in made if chance else []:
            expected[stretch, candidate] += chance
            counts[move, run] += chance
    found = forward_backward(items, log_odds, length, moves)
    np.testing.assert_allclose(found.candidates, expected / total, rtol=1e-5)
    np.testing.assert_allclose(found.moves, counts / total, rtol=1e-5)


@pytest.mark.parametrize("is_repetitive", [False, True])
def test_a_long_text_is_timed_in_parts_as_it_would_be_whole(monkeypatch, is_repetitive):
    """Its audio has half a minute of other speech, and lacks twenty of its words."""
    random = np.random.default_rng(0)
    letters = list("ptkbdsmnlaiueo")
    spellings = [" ".join(random.choice(letters, 4, replace=False)) for _ in range(40 if is_repetitive else 400)]
    words = [word(spelling) for spelling in spellings * (10 if is_repetitive else 1)]
    sounds = []
    starts = {}
    for position, each in enumerate(words):
        if position == 100:
            sounds += [CLASSES.of(letter)[0] for letter in random.choice(letters, 500) for _ in range(6)]
            sounds += [SILENT] * 9
        if not 300 <= position < 320 or is_repetitive:
            starts[position] = len(sounds)
            sounds += [CLASSES.of(phone)[0] for phone in each.pronunciations[0] for _ in range(6)] + [SILENT] * 9
    scores = clear_scores(sounds)
    monkeypatch.setattr(passages, "SHORT", 200_000)
    parts = list(cut_short(Passage(words, 0, len(sounds), range(len(words))), scores, CLASSES))
    assert [position for part in parts for position in part.kept] == list(range(len(words))) and len(parts) > 10
    timed = {at: each for part in time_words(parts, [scores] * len(parts), CLASSES) for at, each in part.items()}
    assert {at: each.interval.start // 160 for at, each in timed.items() if not each.doubt} == starts
