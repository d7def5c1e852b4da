import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, KilledWorker, LocalCluster, get_task_stream
from distributed.cfexecutor import ClientExecutor

import admixk
from admixk import AdmixkError
from admixk.work import executors, worker
from comparing import assert_same, stored

QUICK = {"k": [1, 2, 3], "starts": 2, "folds": 2, "report": False}
EVERYTHING = QUICK | {"criteria": "dic", "chains": 2, "sweeps": 60, "bootstrap": 3}


class Pickling(ThreadPoolExecutor):
    """Hands over copies, as to another process, and counts their bytes."""

    sent = 0

    def submit(self, *call):
        content = pickle.dumps(call)
        self.sent += len(content)
        return super().submit(*pickle.loads(content))


class ThreeAtOnce:
    """A stage whose tasks wait until three are running, and report their threads."""

    barrier = threading.Barrier(3)

    def memory(self, shape, task, threads):
        return 0

    def perform(self, calls, tasks, threads, at_once, deliver):
        self.barrier.wait(60)
        deliver(0, {"threads": threads})


@contextmanager
def local_client(**options):
    """A client of a cluster on the loopback interface. It is not Dask's default client."""
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            threads_per_worker=1,
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    settings = {
        # By default a cluster closes for good any worker that is absent 15 s after it was killed. On a busy
        # machine a restart can take that long, and a sweep would then wait for ever for a worker.
        "distributed.deploy.lost-worker-timeout": "1h",
        # The active memory manager drops spare copies of data. By default it runs only every 2 s.
        "distributed.scheduler.active-memory-manager.start": True,
        "distributed.scheduler.active-memory-manager.interval": "20ms",
    }
    with dask.config.set(settings), local_client(n_workers=2) as client:
        yield client


@pytest.fixture
def scattered(monkeypatch):
    """The values that any client scatters during the test."""
    values = []
    scatter = Client.scatter

    def record(client, data, **options):
        values.extend(data)
        return scatter(client, data, **options)

    monkeypatch.setattr(Client, "scatter", record)
    return values


@pytest.fixture(scope="module")
def panel():
    return admixk.simulate.discrete(200, 3000, 3, missing=0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_killed", [1, 2])
def test_dask_gives_the_local_bits_though_workers_are_killed(client, panel, tmp_path, n_killed):
    client.wait_for_workers(2, timeout=120)
    victims = list(client.run(os.getpid).values())[:n_killed]
    left = []

    def kill(finished, total):
        if finished == 2:
            left.extend(client.cluster.scheduler.tasks.values())
            left[:] = [task for task in left if task.state in ("processing", "queued")]
            for victim in victims:
                os.kill(victim, signal.SIGKILL)

    settings = EVERYTHING | {"k": range(2, 7), "threads": 1}
    result = admixk.sweep(panel, executor=client.get_executor(), progress=kill, out=tmp_path, **settings)
    assert left and not {*victims} & {*client.run(os.getpid).values()}
    assert_same(result, admixk.sweep(panel, **settings | {"threads": 2}))
    assert len(stored(tmp_path)) == 3 + 20 + 10 + 3


@pytest.mark.parametrize("given", ["client", "executor", "address"])
def test_dask_is_sent_calls_once_and_a_bed_never(client, small, bed, scattered, given):
    executor = {"client": client, "executor": client.get_executor(), "address": client.scheduler.address}[
        given
    ]
    for g, count in ((small, 1), (admixk.qc(admixk.read(bed), min_maf=0.2), 0)):
        scattered.clear()
        assert_same(admixk.sweep(g, executor=executor, **EVERYTHING), admixk.sweep(g, **EVERYTHING))
        assert sum(value is g.calls for value in scattered) == count


def test_an_executor_of_dasks_that_hides_its_client_still_works(client, small, scattered):
    class Hiding(Executor):
        submit = client.get_executor().submit

    assert_same(admixk.sweep(small, executor=Hiding(), **QUICK), admixk.sweep(small, **QUICK))
    assert not scattered


def test_the_options_of_dasks_executor_hold(client, small):
    client.wait_for_workers(2, timeout=120)
    chosen = min(client.nthreads())
    with get_task_stream(client) as stream:
        admixk.sweep(small, executor=client.get_executor(workers=[chosen]), **QUICK)
    assert {task["worker"] for task in stream.data} == {chosen}


def test_all_workers_get_the_calls_though_the_memory_manager_drops_copies(client, panel, scattered):
    def copies(key, dask_worker):
        return sum(key in transfer["keys"] for transfer in dask_worker.transfer_incoming_log)

    def note_key(finished, total):
        keys.update(key for key in client.who_has() if key.startswith("Calls"))

    client.wait_for_workers(2, timeout=120)
    assert client.amm.running()
    keys = set()
    settings = EVERYTHING | {"k": range(2, 7), "threads": 1}
    with get_task_stream(client) as stream:
        result = admixk.sweep(panel, executor=client, progress=note_key, **settings)
    assert_same(result, admixk.sweep(panel, **settings))
    assert len({task["worker"] for task in stream.data if task["key"].startswith("perform")}) == 2
    assert sum(value is panel.calls for value in scattered) == 1
    # A worker may have to fetch them again after it has been idle, but not for each of its tasks.
    (key,) = keys
    assert 1 <= sum(client.run(copies, key).values()) < len(stream.data) / 3


def test_a_bed_that_dask_would_count_as_too_large_is_refused(bed):
    # Dask must not act on the limit itself, or it would pause the worker before any task reached it.
    never = {
        f"distributed.worker.memory.{action}": False for action in ("target", "spill", "pause", "terminate")
    }
    with (
        dask.config.set(never),
        local_client(n_workers=1, memory_limit=10**6) as client,
        pytest.raises(AdmixkError, match=r"Dask allows.*--memory-limit 0"),
    ):
        admixk.sweep(admixk.read(bed), executor=client, **QUICK)


def test_the_command_line_takes_a_scheduler(client, bed, cli, monkeypatch):
    monkeypatch.setattr("admixk.cli.terminal.PROGRESS_DELAY_SECONDS", 0)
    command = "sweep", bed, "-k", "1-3", "--no-diagnose"
    before = client.cluster.scheduler.transition_counter
    status, out, err = cli(*command, "--scheduler", client.scheduler.address)
    assert (status, out) == cli(*command)[:2] and "on a worker" in err
    assert client.cluster.scheduler.transition_counter > before + 30


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("event", ["Ctrl-C", "the scheduler ends"])
def test_a_sweep_that_waits_for_workers_says_so_and_can_end(bed, event):
    script = (
        "import signal, admixk.cli, admixk.work.executors as cluster; cluster.QUIET_SECONDS = 0.2;"
        "signal.signal(2, signal.default_int_handler); admixk.cli.main()"
    )
    hasty = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = [sys.executable, "-c", script, "sweep", bed, "--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=hasty) as child:
            try:
                next(line for line in child.stderr if "Waiting for a Dask worker" in line)
                child.send_signal(signal.SIGINT) if event == "Ctrl-C" else cluster.close()
                last = child.communicate(timeout=60)[1].splitlines()[-1:]
            finally:
                child.kill()
    assert child.returncode == 130 if event == "Ctrl-C" else last[0].startswith("Error: The ")


def test_an_executor_that_never_had_a_worker_stops_when_its_scheduler_ends(small, monkeypatch, caplog):
    def close_cluster(record):
        if "Waiting for a Dask worker" in record.getMessage():
            client.cluster.close()

    monkeypatch.setattr("admixk.work.executors.QUIET_SECONDS", 0)
    # A handler would hold its lock meanwhile, which Dask's threads need in order to log.
    monkeypatch.setattr(logging.getLogger("admixk"), "filters", [close_cluster])
    caplog.set_level(logging.INFO, "admixk")
    with local_client(n_workers=0) as client, pytest.raises(AdmixkError, match="scheduler has gone"):
        admixk.sweep(small, executor=client.get_executor(), **QUICK)


def test_a_bad_scheduler_or_executor_is_named(bed, cli, small, monkeypatch):
    status, _, err = cli("fit", bed, "-k", 2, "--scheduler", "nonsense://127.0.0.1")
    assert status == 1 and "No Dask scheduler answers at nonsense://" in err
    with pytest.raises(AdmixkError, match="must be a concurrent"):
        admixk.sweep(small, executor=4)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'admixk[dask]'" in cli("fit", bed, "-k", 2, "--scheduler", "tcp://127.0.0.1:1")[2]


@pytest.mark.parametrize("method", sorted({"spawn", "fork"} & {*multiprocessing.get_all_start_methods()}))
def test_a_process_pool_gives_the_local_bits(method, tmp_path):
    g = admixk.simulate.discrete(40, 60, 2, n_alleles=4, missing=0.1)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert_same(admixk.sweep(g, executor=pool, out=tmp_path, **EVERYTHING), admixk.sweep(g, **EVERYTHING))


def test_other_executors_are_sent_no_genotypes_and_no_file_is_left(panel, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with Pickling(2) as pool:
        admixk.sweep(panel, executor=pool, **QUICK)
    assert pool.sent < len(pickle.dumps(panel.calls)) / 10 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("fate", ["removed", "replaced"])
def test_a_worker_without_the_same_bed_is_sent_the_calls(bed, tmp_path, fate):
    g = admixk.read(bed)
    other = admixk.write_plink(admixk.simulate.discrete(45, 300, 3), tmp_path / "other")[0]
    bed.unlink() if fate == "removed" else other.replace(bed)
    with Pickling(2) as pool:
        assert_same(admixk.sweep(g, executor=pool, **QUICK), admixk.sweep(g, **QUICK))


def test_a_broken_pool_stops_the_sweep_even_within_a_criterion(small, tmp_path):
    with ThreadPoolExecutor(2) as pool, pytest.raises(AdmixkError, match="The executor failed"):
        stop = lambda finished, total: finished == 12 and pool.shutdown()  # noqa: E731
        admixk.sweep(small, executor=pool, progress=stop, out=tmp_path, **EVERYTHING | {"bootstrap": 0})
    assert admixk.load(tmp_path).missing[0] == "k1.chain1"


def test_a_pool_that_cancels_its_queue_stops_the_sweep(panel):
    with ThreadPoolExecutor(1) as pool, pytest.raises(AdmixkError, match="The executor failed"):
        admixk.sweep(
            panel, executor=pool, progress=lambda done, _: done and pool.shutdown(cancel_futures=True)
        )


@pytest.mark.parametrize("deaths", [2, 99])
def test_a_run_that_dask_gave_up_on_is_tried_again_a_few_times(small, deaths):
    class Preempted(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            submitted.append(name := arguments[3].value.name)
            if name == "k3.start1" and submitted.count(name) <= deaths:
                (failed := Future()).set_exception(KilledWorker(name, SimpleNamespace(address="a"), 3))
                return failed
            return super().submit(work, *arguments)

    submitted = []
    with (
        Preempted(1) as pool,
        pytest.raises(AdmixkError, match="keeps losing") if deaths > 9 else nullcontext(),
    ):
        assert_same(admixk.sweep(small, executor=pool, **QUICK), admixk.sweep(small, **QUICK))
    assert {name for name in submitted if submitted.count(name) > 1} == {"k3.start1"}


def test_a_future_whose_data_dask_has_lost_is_not_waited_for(client, small, scattered, monkeypatch):
    submit = ClientExecutor.submit

    def lose_the_first_copy(executor, work, *arguments):
        if work is worker.perform and sum(value is small.calls for value in scattered) == 1:
            data = arguments[1]
            data.cancel()
            return Future()
        return submit(executor, work, *arguments)

    monkeypatch.setattr(ClientExecutor, "submit", lose_the_first_copy)
    assert_same(admixk.sweep(small, executor=client, **QUICK), admixk.sweep(small, **QUICK))
    assert sum(value is small.calls for value in scattered) == 2


def test_workers_that_share_no_files_get_the_calls_with_each_run(bed, monkeypatch):
    def unreachable(_):
        raise worker.Unreachable("no such file")

    monkeypatch.setattr(worker.Spooled, "load", unreachable)
    with Pickling(2) as pool:
        assert_same(
            admixk.sweep(admixk.read(bed), executor=pool, **QUICK), admixk.sweep(admixk.read(bed), **QUICK)
        )


def test_a_worker_checks_its_version_and_its_memory(small, monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(worker, "find_room", lambda: worker.Room(10**6, 1000, "the machine"))
        with pytest.raises(AdmixkError, match=r"On a worker.*allows 1 MB"):
            admixk.sweep(small, executor=pool, **QUICK)
        monkeypatch.setattr(executors, "_core", type("Older", (), {"__version__": "0.0.1"}))
        with pytest.raises(AdmixkError, match=r"not 0\.0\.1"):
            admixk.sweep(small, executor=pool, **QUICK)


def test_runs_from_another_kind_of_cpu_get_a_note(small):
    class Elsewhere(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            name = "other" if arguments[3].value.name == "k2.fold1" else "usual"
            return super().submit(lambda: worker.Boxed(work(*arguments).value | {"instruction_set": name}))

    with Elsewhere(1) as pool:
        assert "kinds of CPU (other, usual)" in admixk.sweep(small, executor=pool, **QUICK).notes[-1]


@pytest.mark.parametrize(
    ("own_cores", "own_slots", "host_slots", "threads"),
    [(32, 1, 4, 8), (16, 1, 2, 16), (16, 4, 4, 4), (2, 4, 4, 1)],
)
def test_runs_share_the_cores_of_their_node(monkeypatch, own_cores, own_slots, host_slots, threads):
    monkeypatch.setattr("os.cpu_count", lambda: 32)
    monkeypatch.setattr("admixk._core.available_cores", lambda: own_cores)
    workers = {
        "tcp://a:1": {"host": "a", "nthreads": own_slots},
        "tcp://a:2": {"host": "a", "nthreads": host_slots - own_slots},
        "tcp://b:1": {"host": "b", "nthreads": 99},
    }
    assert worker._share_of_cores("tcp://a:1", workers) == threads


def test_the_tasks_of_a_plain_executor_share_the_cores(small, monkeypatch):
    monkeypatch.setattr("admixk._core.available_cores", lambda: 12)
    with (
        ThreadPoolExecutor(3) as pool,
        closing(executors.Workers(pool, None, small.calls, "", None)) as workers,
    ):
        threads = []
        tasks = [SimpleNamespace(name=f"task{number}") for number in range(3)]
        workers.perform(ThreeAtOnce(), tasks, lambda _, part: threads.append(part["threads"]))
    # A task that starts before the others takes more than a third.
    assert min(threads) == 4


def test_a_spooled_value_that_was_changed_is_not_loaded(tmp_path):
    spooled = worker.Spooled.write([1], tmp_path / "x")
    assert spooled.load() == [1]
    Path(spooled.path).write_bytes(pickle.dumps([2]))
    with pytest.raises(worker.Unreachable):
        spooled.load()
