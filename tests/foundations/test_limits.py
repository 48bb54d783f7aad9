"""Limits on memory and threads, and parallel runs that are stopped. The cgroups are mock files."""

import math
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import joblib
import numpy as np
import pytest

from bisector import glm_path
from bisector.foundations import limits, runtime
from bisector.foundations.resampling import map_resamples
from bisector.foundations.runtime import Runtime

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def forget():
        limits.core_quota.cache_clear()
        limits._memory_quota.cache_clear()

    def write(membership, files):
        for name, text in {"cgroup": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    yield write
    forget()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)


@linux
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/job/step", {"job/memory.max": 10**8, "job/step/memory.max": "max"}),
        ("5:memory:/docker/unseen\n4:cpu,cpuacct:/", {"memory/memory.limit_in_bytes": 10**8}),
    ],
)
def test_a_cgroup_limits_memory(cgroups, membership, files):
    cgroups(membership, files)
    limits.check_memory(9e6, "this", "use less")
    with pytest.raises(MemoryError, match=r"88 MB.*cgroup.*80 MB.*use less"):
        limits.check_memory(11e6, "this", "use less")


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 0.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": 250000, "cpu/cpu.cfs_period_us": 100000}, 2.5),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, math.inf),
    ],
)
def test_a_cgroup_limits_the_default_threads(cgroups, monkeypatch, membership, files, cores):
    cgroups(membership, files)
    monkeypatch.setattr(runtime, "_threads_asked_for", lambda: 64)
    assert Runtime.quiet().threads == math.ceil(min(cores, 64))
    assert Runtime.quiet(7).threads == 7


@pytest.mark.parametrize(("asked", "threads"), [("3", 3), ("2,4", 2), ("99", 8), ("", 8), ("many", 8)])
def test_omp_num_threads_without_a_blas_controller(cgroups, monkeypatch, asked, threads):
    cgroups("0::/", {})
    monkeypatch.setattr(runtime, "_blas", lambda: SimpleNamespace(lib_controllers=[]))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert Runtime.quiet().threads == threads


LIMITED = """
import resource, numpy as np, bisector
rng = np.random.default_rng(0)
X, y = rng.normal(size=(3000, {columns})), rng.normal(size=3000)
bisector.glm_path(X[:, :5], y, n_threads=1)
used = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
resource.setrlimit(resource.{kind}, (used + 10**8,) * 2)
"""


@linux
@pytest.mark.parametrize(("kind", "field", "flag"), [("RLIMIT_AS", 0, "-v"), ("RLIMIT_DATA", 5, "-d")])
@pytest.mark.parametrize(
    "before", ["", "bisector.foundations.limits._USABLE_SHARE = 1e9"], ids=["foreseen", "not"]
)
def test_an_rlimit_is_named(kind, field, flag, before):
    code = LIMITED.format(columns=2500, kind=kind, field=field) + before
    last = python(code + "\nbisector.glm_path(X, y, screen=False, n_threads=1)").stderr.splitlines()[-1]
    assert last.startswith("MemoryError") and f"ulimit {flag}" in last and "screen" in last


@pytest.mark.parametrize("stopper", ["job", "progress"])
def test_no_job_outlives_a_stopped_run(stopper):
    active, started = set(), threading.Event()

    def work(item, threads):
        if item == 0:
            started.wait(60)
            return 1 / (stopper != "job")
        active.add(item)
        started.set()
        time.sleep(0.2)
        return active.remove(item)

    with pytest.raises(ZeroDivisionError):
        map_resamples(work, range(9), "fold", 2, 1, lambda done, total: 1 / 0)
    assert not active


def test_a_stopped_run_does_not_stop_the_next():
    rng = np.random.default_rng(0)
    path = glm_path(rng.normal(size=(200, 5)), rng.random(200) < 0.5, "binomial")
    with pytest.raises(ZeroDivisionError):
        path.select("cv", n_jobs=2, progress=lambda done, total: 1 / 0)
    values = [path.select("cv", n_jobs=n_jobs).criterion.values for n_jobs in (2, 1)]
    np.testing.assert_array_equal(*values)


def test_a_stopped_job_leaves_the_core():
    stop, rng = threading.Event(), np.random.default_rng(0)
    stop.set()
    with runtime.interrupted_by(stop), pytest.raises(KeyboardInterrupt):
        glm_path(rng.normal(size=(50, 3)), rng.normal(size=50))


@linux
def test_the_core_never_says_only_bad_alloc():
    code = LIMITED.format(columns=1, kind="RLIMIT_AS", field=0)
    code += "from bisector.foundations.runtime import Runtime\n"
    code += "bisector._core.product(np.ones((9000, 1)), np.ones((1, 9000)), Runtime(1))"
    assert "ulimit -v" in python(code).stderr.splitlines()[-1]
