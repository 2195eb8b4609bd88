import threading

from trainer import parallel


def test_threads_are_not_capped_below_the_core_count(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 12)
    barrier = threading.Barrier(12, timeout=30)
    assert sorted(parallel.map_in_threads(lambda _: barrier.wait(), range(12), "")) == list(range(12))


def test_task_of_one_job_uses_one_thread():
    def count_threads():
        return len(set(parallel.map_in_threads(lambda _: threading.get_ident(), range(200), "")))

    assert list(parallel.WorkerPool(1).run_tasks([count_threads], 1, "")) == [1]
