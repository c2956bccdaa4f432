"""Runs tasks here or on any executor. A task that fails costs only its own result."""

import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import cloudpickle

from synthmark.execution.cluster import ExecutorError, Watchdog
from synthmark.execution.cores import claimed
from synthmark.execution.journal import current_journal
from synthmark.execution.worker import Limits, Worker, describe_error
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.threads import get_threads

_CHECK_SECONDS = 1.0  # how long no task may finish before the cluster is asked whether it still works
_PATIENCE_SECONDS = 60.0  # for a cluster to recover, where the tasks have no timeout to go by


class Task(NamedTuple):
    """`worker` puts the call in a child process, which neighbouring tasks of that name share, under `limits`."""

    label: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    worker: str | None = None
    limits: Limits = Limits()
    resumable: bool = True  # not where its code could change unnoticed


class Outcome(NamedTuple):
    value: Any
    error: str | None = None


def run(tasks: Sequence[Task], executor: Executor | None = None, *, deadline: Deadline | None = None) -> list[Outcome]:
    """An outcome for each task, in order. With no executor they run one at a time, so that timings are clean.

    No task starts here after `deadline`, and the list is then shorter. Within `resumable`, finished tasks are kept.
    If the executor itself fails, no task is to blame, so that raises ExecutorError.
    """
    journal = current_journal()
    entries = {}
    outcomes: dict[int, Outcome] = {}
    for i, task in enumerate(tasks):
        if journal and task.resumable:
            entries[i] = journal.entry((task.function, task.arguments))
            with suppress(KeyError):
                outcomes[i] = Outcome(journal.read(entries[i]))
    waiting = {i: task for i, task in enumerate(tasks) if i not in outcomes}
    with Progress("Running", len(waiting)) as progress:
        arriving = _on_executor(waiting, executor) if executor else _in_turn(waiting, deadline, progress)
        with closing(arriving):
            for i, outcome in arriving:
                outcomes[i] = outcome
                if journal and i in entries and outcome.error is None:
                    journal.write(entries[i], outcome.value)
                progress.advance()
    first_gap = next((i for i in range(len(tasks)) if i not in outcomes), len(tasks))
    return [outcomes[i] for i in range(first_gap)]


def _in_turn(
    tasks: dict[int, Task], deadline: Deadline | None, progress: Progress
) -> Generator[tuple[int, Outcome], None, None]:
    with closing(_Runner(get_threads())) as runner:
        for i, task in tasks.items():
            if i and deadline and deadline.expired:
                break
            progress.advance(0, task.label)
            yield i, runner.run(task)


def _on_executor(tasks: dict[int, Task], executor: Executor) -> Generator[tuple[int, Outcome], None, None]:
    futures: dict[Future[Outcome], int] = {}
    timeouts = [task.limits.seconds for task in tasks.values() if task.limits.seconds]
    watchdog = Watchdog(executor, max(timeouts, default=_PATIENCE_SECONDS))
    try:
        for i, task in tasks.items():
            try:
                packed = cloudpickle.dumps(task)
            except Exception as error:
                yield i, Outcome(None, describe_error(error))
                continue
            with _blaming_the_executor():  # Dask merges equal calls, so each gets a number of its own
                futures[executor.submit(_run_alone, packed, get_threads(), uuid.uuid4().hex)] = i
        while futures:
            wait(futures, _CHECK_SECONDS, FIRST_COMPLETED)
            done = [future for future in futures if future.done()]  # `wait` can miss those that were cancelled
            if not done:
                watchdog.check()
            for future in sorted(done, key=_was_lost):  # what did finish is handed on first, and so is kept
                with _blaming_the_executor():
                    outcome = future.result()
                yield futures.pop(future), outcome
    finally:
        for future in futures:
            future.cancel()


def _was_lost(future: Future[Outcome]) -> bool:
    return future.cancelled() or future.exception() is not None


@contextmanager
def _blaming_the_executor() -> Iterator[None]:
    """A task's own error comes back inside its Outcome, so any that is raised is the executor's."""
    try:
        yield
    except CancelledError:
        raise ExecutorError("the executor cancelled its tasks: it was shut down, or its scheduler was lost") from None
    except Exception as error:
        raise ExecutorError(f"the executor failed: {describe_error(error)}") from error


def _run_alone(packed: bytes, threads: int, _number: str) -> Outcome:
    """With the caller's thread count, so that the result is that of a local run."""
    try:
        task = cloudpickle.loads(packed)
    except Exception as error:  # such as a method whose package this machine lacks
        return Outcome(None, describe_error(error))
    with claimed(threads), closing(_Runner(threads)) as runner:
        return runner.run(task)


class _Runner:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._worker: Worker | None = None
        self._name: str | None = None

    def run(self, task: Task) -> Outcome:
        try:
            if task.worker is None:
                return Outcome(task.function(*task.arguments))
            if self._worker is None or self._name != task.worker or not self._worker.alive:
                self.close()
                self._worker, self._name = Worker(self._threads), task.worker
            return Outcome(self._worker.call(task.function, task.arguments, task.limits))
        except Exception as error:
            return Outcome(None, describe_error(error))

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None
