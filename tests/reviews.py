"""A small study, and the requests that its review page would make."""

from pathlib import Path

from studies import save, table
from study_steps import RESULTS, run

from stopnet.review.conditions import Condition
from stopnet.review.review import Review
from stopnet.review.server import create_app
from stopnet.study.store.folder import Study


def annotated(annotator):
    audio = save(Path("corpus/ann/a.wav"))
    run(annotator, audio)
    return audio


class Tab:
    def __init__(self, *where, sample=None, review=None):
        self.review = review or Review(Study(RESULTS), list(map(Condition.parse, where)), sample)
        self.client = create_app(self.review, "secret").test_client()

    def get(self, path):
        return self.client.get(f"/secret/{path}").json

    def stops(self):
        return [self.get(f"stops/{position}") for position in range(self.get("review")["total"])]

    def with_lag(self):
        """The stops that have all three lines, and a positive VOT."""
        timed = [stop for stop in self.stops() if None not in stop["marks"].values()]
        return [stop for stop in timed if stop["marks"]["voicing"] > stop["marks"]["burst"]]

    def post(self, stop, decision="accepted", **changes):
        marks = {line: changes.pop(line, time) for line, time in stop["marks"].items()}
        return self.client.post("/secret/decisions", json=[stop | {"decision": decision, "marks": marks} | changes])

    def decide(self, stop, decision="accepted", **changes):
        answer = self.post(stop, decision, **changes)
        assert answer.status_code == 200, answer.json
        return answer.json[0]

    def step(self, stop, way):
        sent = {"position": stop["position"], way: stop["undoable" if way == "undoes" else "redoable"]}
        return self.client.post("/secret/decisions", json=[sent])

    def undo(self, stop):
        (undone,) = self.step(stop, "undoes").json
        return undone

    def redo(self, stop):
        (redone,) = self.step(stop, "redoes").json
        return redone

    def again(self, stop):
        return self.get(f"stops/{stop['position']}")

    def add(self, beside, burst, voicing, **changes):
        marks = {"closure": None, "burst": burst, "voicing": voicing}
        return self.client.post("/secret/stops", json=beside | {"decision": "accepted", "marks": marks} | changes)

    def set_word(self, stop, text, **changes):
        heard = self.get(f"stops/{stop['position']}/word?text={text}")
        return self.decide(stop, "noted", word=heard["word"], item=heard["item"], word_when="", **changes)


def row_of(stop):
    (row,) = [row for row in table(RESULTS) if float(row["start"]) <= sum(stop["focus"]) / 2 < float(row["end"])]
    return row
