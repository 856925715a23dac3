"""The command that sets our figures beside the papers'."""

import json

from stopnet.commands import main
from stopnet.commands.configuration import compose
from stopnet.experiments import pipelines
from stopnet.experiments.papers import published, reproduce


def test_every_published_job_composes_and_every_row_has_one():
    plan = published.read_published()
    for arguments in plan["jobs"].values():
        assert compose(arguments.format(**plan["settings"]).split()).kind in pipelines.PIPELINES
    jobs = {
        row.get("job", table.get("job")) for table in plan["page"] for row in table.get("rows", []) if "why" not in row
    }
    assert jobs | {part["job"] for part in plan["page"] if "sections" in part} == set(plan["jobs"])


def test_reproduce_writes_one_page_and_resumes(tmp_path, timit_tree, marathi, monkeypatch):
    plan = published.read_published()
    kept = ["identity", "marathi_b40_automatic", "marathi_landmarks", "marathi_counts", "marathi_images"]
    plan["settings"]["marathi"] += " head.dimensions=[10] head.components=[1] protocol.folds=2"
    frames = plan["jobs"]["frames"] + " frames.sizes=[300] rival.schedule.epochs=1"
    plan["jobs"] = {name: plan["jobs"][name] for name in kept} | {"frames": frames}
    for table in plan["page"]:
        if "rows" in table:
            table["rows"] = [
                row for row in table["rows"] if "why" in row or row.get("job", table.get("job")) in plan["jobs"]
            ]
    plan["page"] = [part for part in plan["page"] if "sections" not in part or part["job"] in plan["jobs"]]
    monkeypatch.setattr(reproduce, "read_published", lambda: plan)
    english = ["reproduce", "--timit", str(timit_tree), "-o", str(tmp_path)]
    main([*english, "--marathi", str(marathi), "--marks", "vot"])
    page = (tmp_path / "report.html").read_text("utf-8")
    jobs = {path.stem: json.loads(path.read_text("utf-8")) for path in (tmp_path / "jobs").iterdir()}
    beside_the_paper = {
        78.0: jobs["identity"]["scores"]["identity_core"]["dct"]["accuracy"],
        91.9: jobs["marathi_b40_automatic"]["scores"]["place"]["product"]["accuracy"],
        89.9: jobs["marathi_landmarks"]["scores"]["burst_5ms"]["rules"]["accuracy"],
        14.9: jobs["marathi_counts"]["vot"]["dental"]["mean"],
        88.5: jobs["frames"]["crossovers"]["low against high"]["high"],
    }
    for paper, ours in beside_the_paper.items():
        assert f"<td>{paper}</td><td>{ours:.1f}" in page
    assert "Fig. 7" in page and "--marathi" not in page
    monkeypatch.setattr(pipelines, "run", None)
    main([*english, "--marathi", str(marathi), "--marks", "vot"])
    assert (tmp_path / "report.html").read_text("utf-8") == page
    main(english)
    assert "give yours with --marathi" in (tmp_path / "report.html").read_text("utf-8")
