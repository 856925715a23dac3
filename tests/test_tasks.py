"""Tasks other than place: training them, and the columns that their models add."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import QUICK_GMM, refusal, train
from studies import UTTERANCE, lengthen_mark, save, save_sentence, table

import stopnet
from stopnet.commands import main
from stopnet.commands.configuration import compose
from stopnet.measuring.tasks import role_of
from stopnet.model.storage import save_model
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import Stop
from stopnet.study import dispatch
from stopnet.tokens.selection import Selection

QUICK = [*QUICK_GMM, "head.schedule.epochs=0", "protocol.folds=2"]
TONGUE = ["tokens.classes=tongue", "tokens.mapping={unused: [p, b], used: t d k g}", "tokens.interval=cv-full-bt20"]
OUT = Path("out")
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def runs(tmp_path_factory, timit_tree):
    folder = tmp_path_factory.mktemp("tasks")
    corpus = ["corpus=timit", f"corpus.root={timit_tree}", "protocol=speakers"]
    train(folder / "laryngeal", *corpus, *QUICK, "tokens.classes=laryngeal")
    train(folder / "tongue", *corpus, *QUICK, *TONGUE)
    return [folder / "laryngeal", folder / "tongue"]


def relabelled(task, classes):
    """The bundled model with other names for its three classes, as the released version would have saved it."""
    model = stopnet.load("stops")
    model.labels = {task: classes}
    model.settings["phones"] = "my set"
    return model


def label_of(selection, label, alphabet="ipa"):
    phones = load_phones(alphabet)
    stop = Stop(UTTERANCE, 0, 1, label, phones[label].place, phones[label].voiced)
    anywhere = replace(selection, context="any")
    return anywhere.objection(stop, replace(phones, phones={})) or selection.label(stop, phones)


def test_a_run_of_another_task_is_explained_and_compared(runs):
    laryngeal, tongue = runs
    page = (laryngeal / "report.html").read_text("utf-8")
    assert "product (the default)" in page and "tokens.classes=laryngeal" in page and "The paper" not in page
    assert "Stops classified by laryngeal" in page and "Place of" not in page
    main(["compare", str(laryngeal), f"{laryngeal}:dct", "-o", str(OUT)])
    compared = json.loads((OUT / "comparison.json").read_text())["scores"]["laryngeal"]
    own = json.loads((laryngeal / "metrics.json").read_text())["scores"]["laryngeal"]
    assert compared["laryngeal:dct"]["accuracy"] == pytest.approx(own["dct"]["accuracy"])
    assert "no task in common" in refusal("compare", laryngeal, tongue)


def test_the_laryngeal_task_takes_every_stop_and_a_mapping_only_what_it_lists():
    series = [label_of(Selection(classes="laryngeal"), label) for label in ("p", "t̪ʰ", "ɡ", "bʱ", "k͡p")]
    assert series == ["voiceless", "aspirated", "voiced", "breathy", "voiceless"]
    assert [label_of(Selection(classes="laryngeal"), label, "indic") for label in ("p", "b")] == ["voiceless", "voiced"]
    length = Selection(classes="length", mapping={"short": "p g", "long": ["pː"]})
    classes = [label_of(length, label) for label in ("p", "ˈp", "ɡ", "pː", "pʰː")]
    assert classes == ["short", "short", "short", "long", "pʰː in no class"]
    assert label_of(length, "P", "arpabet") == label_of(length, "pcl", "timit") == "short"
    with pytest.raises(stopnet.StopnetError, match="p is in both a and b"):
        label_of(Selection(classes="length", mapping={"a": "p", "b": "p t"}), "p")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["tokens.classes=voicing"], "tokens.mapping"),
        ([TONGUE[1]], "needs a name other than place"),
        ([*TONGUE, "tokens.classes=stress"], "cannot be called stress"),
        ([*TONGUE, "tokens.classes=Item"], "cannot be called Item"),
        ([*TONGUE, "tokens.classes=frames"], "cannot be called frames"),
        (["tokens.classes=own", "tokens.mapping={a: [p]}"], "two classes or more"),
        (["tokens.classes=own", "tokens.mapping={a: [p], b: 3}"], "a list of phones"),
        (["tokens.classes=own", "tokens.mapping={a: [p], b: [t, s]}"], "has no stop s"),
        (["tokens.classes=own", "tokens.mapping={a: [p], b: [t], c: [ph]}"], "has no stop ph"),
    ],
)
def test_a_bad_task_is_refused(overrides, message):
    assert message in refusal("train", *overrides, "hydra.run.dir=run")


def test_a_task_is_scored_in_training_and_by_evaluate(runs):
    assert compose(TONGUE).tokens.mapping == {"unused": ["p", "b"], "used": ["t", "d", "k", "g"]}
    score = json.loads((runs[0] / "metrics.json").read_text())["scores"]["laryngeal"]["product"]
    assert score["labels"] == ["voiceless", "voiced"] and score["accuracy"] > score["majority"] + 10
    assert "paper" not in (runs[0] / "report.html").read_text("utf-8")
    main(["evaluate", str(runs[1]), "sample", "-o", "scores", "--snr", "30"])
    score = json.loads(Path("scores/metrics.json").read_text())["scores"]["tongue"]["product"]
    assert score["labels"] == ["unused", "used"] and score["accuracy"] > score["majority"]


def test_each_task_adds_its_columns_and_changes_no_other(runs):
    audio = save(Path("a.wav"))
    rows = stopnet.annotate(audio, models=runs)
    for row, plain in zip(rows, stopnet.annotate(audio), strict=True):
        assert {name: row[name] for name in plain} == plain | {"model_version": row["model_version"]}
        assert row["model_version"] != plain["model_version"]
    heard = [row for row in rows if row["laryngeal"]]
    assert sum(row["laryngeal"] == row["labelled_laryngeal"] for row in heard) > 0.7 * len(heard) > 0
    for row in heard:
        chances = {name: row[f"laryngeal_p_{name}"] for name in ("voiceless", "voiced")}
        assert row["laryngeal_confidence"] == chances[row["laryngeal"]] == max(chances.values())
        assert sum(chances.values()) == pytest.approx(1, abs=2e-4)
        assert (row["laryngeal_status"] == "ok") == (row["laryngeal_confidence"] >= 0.8 and row["burst"] is not None)
    assert {row["tongue"] for row in rows} - {None} <= {"used", "unused"} and any(row["tongue"] for row in rows)
    assert "a second model for tongue" in refusal("annotate", audio, "-o", OUT, *["--model", runs[1]] * 2)


def test_a_folder_remembers_its_tasks_and_summarises_them(runs, plots, capsys):
    audio = save(Path("ann/a.wav"))
    Path("speakers.csv").write_text("speaker,tongue\nann,English\n")
    stopnet.annotate(audio, output=OUT, models=runs, frames=False, metadata="speakers.csv")
    rows = table(OUT)
    assert rows[0]["metadata_tongue"] == "English" != rows[0]["tongue"]
    descriptions = {line["column"]: line["description"] for line in table(OUT, "columns.csv")}
    assert "voiceless, voiced" in descriptions["laryngeal"] and "is used" in descriptions["tongue_p_used"]
    voiced = sum(row["laryngeal"] == "voiced" and not row["doubt"] for row in rows)
    assert sum(int(line["laryngeal_voiced_count"] or 0) for line in table(OUT, "summary.csv")) == voiced > 0

    capsys.readouterr()
    main(["annotate", str(audio), "-o", str(OUT), "--by", "laryngeal"])
    assert table(OUT) == rows and "1 reused" in capsys.readouterr().err
    assert [line["laryngeal"] for line in table(OUT, "groups.csv")][:2] == ["voiceless", "voiced"]
    assert "for the task" in (OUT / "report.html").read_text("utf-8")
    burst, _ = lengthen_mark(OUT / "a.TextGrid")
    main(["annotate", str(audio), "-o", str(OUT)])
    assert next(row for row in table(OUT) if row["burst"] == burst and row["source"] == "marks")["laryngeal"]

    Path("list.csv").write_text("word,laryngeal\nbat,voiced\n")
    message = refusal("annotate", audio, "-o", OUT, "--words", "list.csv")
    assert "list.csv: its column laryngeal has the name" in message


def test_served_workers_give_the_same_classes(runs, monkeypatch):
    for number in range(4):
        save_sentence(Path(f"corpus/{number}.wav"), number, seconds=1.5)
    alone = stopnet.annotate("corpus", models=runs, device="cpu")
    shared = []
    in_workers = dispatch._in_workers
    monkeypatch.setattr(dispatch, "SERVING_DEVICES", ("cpu",))
    monkeypatch.setattr(dispatch, "_samples_in_a_group", lambda _: 1)
    monkeypatch.setattr(dispatch, "_in_workers", lambda *given: shared.append(True) or in_workers(*given))
    rows = stopnet.annotate("corpus", models=runs, device="cpu", jobs=2)
    assert shared and any(row["tongue"] for row in rows)
    assert [(row["laryngeal"], row["tongue"]) for row in rows] == [(row["laryngeal"], row["tongue"]) for row in alone]


@pytest.mark.parametrize(
    ("task", "classes", "role"),
    [
        ("place", ["labial", "dental", "retroflex", "velar"], "stops"),
        ("place", ["Bilabial", "denti-alveolar", "Velar"], "stops"),
        ("place", ["plain", "aspirated", "voiced", "breathy"], "my_set_class"),
        ("identity", ["labial", "alveolar", "velar"], "stops"),
        ("identity", ["labial", "alveolar", "velar", "voiced labial"], "identity"),
        ("coronality", ["dental", "retroflex"], "coronality"),
    ],
)
def test_only_a_model_of_places_replaces_place(task, classes, role):
    assert role_of(relabelled(task, classes)) == role


def test_a_phone_sets_classes_that_are_no_places_get_a_column():
    save_model(relabelled("place", ["lips", "tip", "back"]), Path("model.safetensors"))
    rows = stopnet.annotate(save(Path("a.wav")), models="model.safetensors")
    names = {"labial": "lips", "alveolar": "tip", "velar": "back", None: None}
    assert [row["my_set_class"] for row in rows] == [names[row["place"]] for row in rows]
    assert [row["my_set_class_confidence"] for row in rows] == [row["confidence"] for row in rows]
