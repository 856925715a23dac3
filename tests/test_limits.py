"""The cores and the memory that a container or a cluster's job allows."""

from pathlib import Path

import pytest
import torch
from conftest import refusal

from stopnet.runtime import limits

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_the_limits_of_enclosing_control_groups_count(monkeypatch):
    Path("groups/job/step").mkdir(parents=True)
    Path("own").write_text("0::/job/step\n")
    for name, text in {"job/memory.max": "1000\n", "job/step/memory.max": "max\n", "cpu.max": "250 100\n"}.items():
        Path("groups", name).write_text(text)
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_ALL_GROUPS", Path("groups"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert (limits.usable_cores(), limits.free_memory()) == (3, 1000)


@pytest.mark.parametrize(("quota", "cores"), [("150000", 2), ("-1", 64)])
def test_so_does_the_quota_of_the_first_version_of_control_groups(monkeypatch, quota, cores):
    Path("groups/cpu,cpuacct").mkdir(parents=True)
    Path("own").write_text("4:cpu,cpuacct:/docker/abc\n")  # a container sees its own group as the root
    Path("groups/cpu,cpuacct/cpu.cfs_quota_us").write_text(quota)
    Path("groups/cpu,cpuacct/cpu.cfs_period_us").write_text("100000")
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_ALL_GROUPS", Path("groups"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert limits.usable_cores() == cores


def test_train_keeps_to_the_quota(monkeypatch):
    chosen = []
    monkeypatch.setattr(limits, "usable_cores", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    refusal("train", "corpus=timit", "hydra.run.dir=run")
    assert chosen == [3]
