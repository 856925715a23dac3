"""Choosing among places: four where a language has them, or any that the user names."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from conftest import refusal
from safetensors import safe_open
from studies import UTTERANCES, marks_in, save, table, with_phones

import stopnet
from stopnet.commands import main
from stopnet.heads import MLP
from stopnet.model.storage import BUNDLED, save_model
from stopnet.phonetics.places import guess_places

FOUR = ("labial", "dental", "retroflex", "velar")
INDIC = {"P": "p", "B": "b", "T": "ʈ", "D": "d̪", "K": "k", "G": "ɡ"}
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def probabilities(row):
    return {name.removeprefix("p_"): value for name, value in row.items() if name.startswith("p_")}


def placed(rows):
    return [row for row in rows if row["place"]]


def stop_model(coronal_logits):
    """The bundled model, with fixed logits for dental and retroflex, or without that task."""
    model = stopnet.load("stops")
    model.extra_heads.clear()
    model.extra_labels = {}
    if coronal_logits:
        head = MLP(sum(model.front_end.sets.values()), 0, 2)
        head.layers[0].weight.data.zero_()
        head.layers[0].bias.data = torch.tensor(coronal_logits)
        model.extra_heads["coronal"] = head
        model.extra_labels = {"coronal": ["dental", "retroflex"]}
        model.temperatures["coronal"] = [2.0]
    path = Path("with.safetensors" if coronal_logits else "without.safetensors")
    save_model(model, path)
    return path


def test_four_places_share_out_the_coronals_probability_and_a_subset_is_conditional():
    audio = save(Path("a.wav"))
    annotator = stopnet.Annotator(stop_model([0.0, 2.0]))
    retroflex = float(torch.tensor(1.0).sigmoid())
    choices = [None, ",".join(FOUR), "velar, labial", ["dental", "retroflex"], "labial,dental,velar"]
    tables = [placed(annotator(audio, **({"places": places} if places else {}))) for places in choices]
    assert len(tables[0]) >= 4
    for rows in zip(*tables, strict=True):
        three, four, two, coronals, renamed = map(probabilities, rows)
        assert list(three) == ["labial", "alveolar", "velar"] and tuple(four) == FOUR
        assert four["retroflex"] == pytest.approx(retroflex * three["alveolar"], abs=2e-4)
        assert four["dental"] + four["retroflex"] == pytest.approx(three["alveolar"], abs=2e-4)
        assert list(two) == ["labial", "velar"]
        assert two["velar"] * (1 - three["alveolar"]) == pytest.approx(three["velar"], abs=3e-4)
        assert coronals["retroflex"] == pytest.approx(retroflex, abs=1e-4)
        assert list(renamed.values()) == list(three.values())
        assert rows[1]["place"] == max(four, key=four.get) and rows[1]["confidence"] == max(four.values())


def test_labels_with_dentals_and_retroflexes_switch_on_four_places_if_the_model_knows_them():
    save(Path("in/a.wav"), grid=with_phones(lambda label: INDIC.get(label, "a")))
    four = stopnet.annotate("in", models=stop_model([3.0, 0.0]))
    assert tuple(probabilities(four[0])) == FOUR and "dental" in {row["place"] for row in four}
    three = stopnet.annotate("in", models=stop_model(None))
    assert len(probabilities(three[0])) == 3 and "coronal" in {row["place"] for row in three}


@pytest.mark.parametrize("name", ["stops", "stops-whisper"])
def test_the_bundled_stop_models_know_four_places(name):
    with safe_open(BUNDLED / f"{name}.safetensors", "pt") as file:
        assert json.loads(file.metadata()["stopnet"])["extra_labels"] == {"coronal": ["dental", "retroflex"]}


def test_the_bundled_model_calls_an_english_t_one_of_the_two_coronals():
    rows = stopnet.annotate(*(each.path for each in UTTERANCES[:8]), places=FOUR)
    coronals = Counter(row["place"] for row in rows if row["phone"] == "t" and row["status"] == "ok")
    assert tuple(probabilities(rows[0])) == FOUR
    assert coronals["dental"] + coronals["retroflex"] > 0.8 * coronals.total() > 0


def test_a_study_decides_together_and_a_stray_retroflex_changes_only_its_own_folder():
    hindi = {Path("ann/a"): Counter(dental=9), Path("bo/a"): Counter(retroflex=2), Path("bo/b"): Counter()}
    assert set(guess_places(hindi).values()) == {FOUR}
    many = {Path("eng/a"): Counter(alveolar=200), Path("swe/a"): Counter(alveolar=5, retroflex=2)}
    assert list(guess_places(many).values()) == [(), ("labial", "alveolar", "retroflex", "velar")]
    assert guess_places({Path("a"): Counter(retroflex=9)}) == {Path("a"): ()}


def test_a_folder_remembers_its_places_and_impossible_ones_are_refused():
    save(Path("in/a.wav"))
    main(["annotate", "in", "-o", "out", "--no-frames", "--places", "labial,velar"])
    main(["annotate", "in", "-o", "out"])
    assert list(probabilities(table(Path("out"))[0])) == ["labial", "velar"]
    main(["annotate", "in", "-o", "out", "--reset", "places"])
    assert len(probabilities(table(Path("out"))[0])) == 3
    assert "It knows labial, dental" in refusal("annotate", "in", "-o", "new", "--places", "labial,uvular")
    assert "dental from alveolar" in refusal("annotate", "in", "-o", "new", "--places", "dental,alveolar")
    assert "'retroflex'" in refusal("annotate", "in", "-o", "new", "--places", "retroflex", "--model", stop_model(None))
    assert not Path("new").exists()


def test_an_unsure_place_is_marked_and_leaves_its_vot_ok():
    rows = stopnet.annotate(save(Path("in/a.wav")), output="out", models=stop_model([0.0, 0.0]), places=FOUR[1:3])
    trusted = [row for row in rows if row["status"] == "ok"]
    assert trusted and {row["place_status"] for row in trusted} == {"unsure"}
    assert all(label.endswith("?") for _, _, label in marks_in(Path("out/a.TextGrid"), "stop place"))
    assert sum(not label.endswith("?") for _, _, label in marks_in(Path("out/a.TextGrid"))) == len(trusted)
    assert "ok" in {row["place_status"] for row in stopnet.annotate("in")}


def test_an_extra_task_is_saved_and_leaves_the_models_own_output_alone():
    model = stopnet.load(stop_model([0.0, 2.0]))
    clips = torch.randn(2, 6800), torch.tensor([6800, 6800])
    torch.testing.assert_close(model(*clips), stopnet.load("stops")(*clips))
    coronal = model.classifier("coronal")
    assert coronal.labels == ["dental", "retroflex"] and coronal(*clips).tolist() == [[0, 1], [0, 1]]
