"""The layers, the wheel, and the examples in the docs."""

import ast
import functools
import graphlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import QUICK_GMM, ROOT, SENTENCE
from reviews import Tab
from studies import marked_corpus

from stopnet import commands
from stopnet.commands import adapt
from stopnet.commands.configuration import compose
from stopnet.labels.textgrid import read_textgrid, write_textgrid
from stopnet.review.queue import Sample
from stopnet.runtime.extras import EXTRAS, install_hint
from stopnet.training.recipes.adaptation import AdaptationRecipe

LAYERS = [
    *("runtime", "audio", "phonetics", "labels", "corpus", "features", "networks", "heads", "model"),
    *("acoustics", "landmarks", "alignment", "tokens", "export", "evaluation", "report"),
    *("measuring", "study", "marks", "review"),
    *("training", "experiments", "commands"),
]
CORPUS_LAYERS = ("audio", "phonetics", "labels", "corpus")  # of which a module that can be exported knows nothing
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_follow_the_layers():
    paths = [
        path for path in (ROOT / "stopnet").rglob("*.py") if path.parent.name != "stopnet" or "__" not in path.name
    ]
    assert len(paths) > 50
    for path in paths:
        layer = path.relative_to(ROOT / "stopnet").parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            if top == "stopnet" and rest[0] != "__version__":
                assert LAYERS.index(rest[0]) <= LAYERS.index(layer), f"{path} imports {rest[0]}"
                assert layer not in ("features", "networks", "heads") or rest[0] not in CORPUS_LAYERS, path
            assert top not in ("hydra", "omegaconf") or layer == "commands", f"{path} imports Hydra"
            assert top != "lightning" or layer == "training" or path.name == "data.py", f"{path} imports Lightning"


def test_no_module_imports_itself_through_others():
    paths = {path.relative_to(ROOT).with_suffix("").parts: path for path in (ROOT / "stopnet").rglob("*.py")}
    modules = {name[:-1] if name[-1] == "__init__" else name: path for name, path in paths.items()}
    del modules["stopnet",]  # which every module needs, and which imports the others only when it is used
    graph = {
        name: {
            next((each for each in (tuple(parts), tuple(parts[:-1])) if each in modules), None)
            for parts in imports(path)
        }
        for name, path in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 100


def test_a_wheel_trains_from_any_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "stopnet/model/bundled/stops.safetensors" in wheel.namelist()
        assert "stopnet/review/page/vendor/preact.mjs" in wheel.namelist()
    command = [sys.executable, "-m", "stopnet", "train", *QUICK_GMM, "head.schedule.epochs=1", "protocol.folds=2"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert str(tmp_path / "site") in next(tmp_path.glob("outputs/timit_cv/*/predictions.csv")).read_text()


def as_read_from_a_list(study, word_list):
    """Each sentence becomes an item, and its TextGrid keeps only the marks."""
    sentences = []
    for path in study.rglob("*.TextGrid"):
        grid = read_textgrid(path)
        sentences.append(" ".join(word for _, _, word in grid.tiers[0].entries))
        write_textgrid(path, replace(grid, tiers=grid.tiers[-1:]))
    word_list.write_text("\n".join(["word", *sentences]), "utf-8")


def rate_one_stop(arguments):
    """In place of a rater at the page."""
    if arguments.blind:
        tab = Tab(sample=Sample(arguments.blind, arguments.rater))
        stop = tab.get("stops/0")
        tab.decide(stop, burst=stop["focus"][0] + 0.1, voicing=stop["focus"][0] + 0.12)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("plots")
def test_the_docs_examples(page, main_run, tmp_path, monkeypatch):
    """Python runs, and so do quick commands. Those that train, or need the reader's data, are parsed and composed."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(main_run, "runs/stops")
    shutil.copytree(
        SENTENCE.parent, "recordings", ignore=lambda _, names: [name for name in names if "sx26" not in name]
    )
    Path("sessions").mkdir()
    shutil.copy(SENTENCE, "sessions")
    Path("list.csv").write_text("word,phones\nmorning,ˈmɔɹnɪŋ\n", "utf-8")
    if page.name == "corpora.md":
        shutil.copytree(main_run, "runs/malayalam")
        Path("malayalam/held_out").mkdir(parents=True)
        shutil.copy(SENTENCE, "malayalam/held_out")
    if page.name in ("tutorial.md", "marks.md"):
        monkeypatch.setattr(adapt, "AdaptationRecipe", functools.partial(AdaptationRecipe, crops=16, epochs=(1, 1)))
        speakers = [folder.name for folder in marked_corpus(Path("study"), speakers=2).iterdir()]
        Path("speakers.csv").write_text(f"speaker,group\n{speakers[0]},a\n{speakers[1]},b\n", encoding="utf-8")
    if page.name == "tutorial.md":
        as_read_from_a_list(Path("study"), Path("list.csv"))
        Path("marathi").mkdir()
        shutil.copy(SENTENCE.with_name("si836.flac"), "marathi")
        Path("series.csv").write_text("word,phones\ntaken,tʰeɪkən\ncost,kɔst\n", "utf-8")
    if page.name == "review.md":
        commands.main(["annotate", str(SENTENCE.with_name("si836.flac")), "-o", "results"])
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:2] in (["python", "train.py"], ["stopnet", "train"]):
            sweep = "-m" in words
            compose(
                [word.split(",")[0] if sweep else word for word in words[2:] if not word.startswith(("-", "hydra"))]
            )
        elif (
            words[:2] in (["stopnet", name] for name in ("annotate", "compare", "adapt", "export"))
            and "onnx" not in words
        ):
            commands.main(words[1:])
        elif words[:2] == ["stopnet", "review"]:
            rate_one_stop(commands._parser().parse_args(words[1:]))
        elif words[:1] == ["stopnet"]:
            commands._parser().parse_args(words[1:])
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_a_hint_installs_an_extras_own_packages():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    for extra in EXTRAS:
        assert shlex.split(install_hint(extra).partition(" -m pip install ")[2]) == declared[extra]
    assert not any(re.search(r"install\s+.?stopnet", page.read_text("utf-8")) for page in PAGES)
