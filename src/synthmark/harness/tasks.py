"""Runs tasks here or on any executor. A task that fails costs only its own result."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import Any, NamedTuple

from synthmark.harness.worker import Worker, describe_error
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress


class Task(NamedTuple):
    """`worker` puts the call in a child process, which neighbouring tasks of that name share, under `timeout`."""

    label: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    worker: str | None = None
    timeout: float | None = None


class Outcome(NamedTuple):
    value: Any
    error: str | None = None


def run(tasks: Sequence[Task], executor: Executor | None = None, *, deadline: Deadline | None = None) -> list[Outcome]:
    """An outcome for each task, in order. With no executor they run one at a time, so that timings are clean.

    No task starts here after `deadline`, and the list is then shorter.
    """
    futures = [executor.submit(_run_alone, task) for task in tasks] if executor else []
    outcomes = []
    with Progress("Running", len(tasks)) as progress, closing(_Runner()) as runner:
        try:
            for number, task in enumerate(tasks):
                if number and deadline and deadline.expired:
                    break
                progress.advance(0, task.label)
                outcomes.append(_collect(futures[number]) if futures else runner.run(task))
                progress.advance()
        finally:
            for future in futures[len(outcomes) :]:
                future.cancel()
    return outcomes


class _Runner:
    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._name: str | None = None

    def run(self, task: Task) -> Outcome:
        try:
            if task.worker is None:
                return Outcome(task.function(*task.arguments))
            if self._worker is None or self._name != task.worker or not self._worker.alive:
                self.close()
                self._worker, self._name = Worker(), task.worker
            return Outcome(self._worker.call(task.function, task.arguments, task.timeout))
        except Exception as error:
            return Outcome(None, describe_error(error))

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None


def _run_alone(task: Task) -> Outcome:
    with closing(_Runner()) as runner:
        return runner.run(task)


def _collect(future: "Future[Outcome]") -> Outcome:
    try:
        return future.result()
    except Exception as error:
        return Outcome(None, describe_error(error))
