"""Who takes part in a comparison: our methods by name, registered ones, and objects."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from synthmark.generators.adapters import Adapter
from synthmark.generators.base import Generator
from synthmark.generators.registry import Method, find_method, generator, methods
from synthmark.schema.layout import Layout


class Candidate(NamedTuple):
    method: Method
    make: Callable[..., Any]  # takes random_state
    time_limit: float | None

    @property
    def is_ours(self) -> bool:
        return self.method.is_ours


def choose(
    asked: Any,
    layout: Layout,
    time_limit: float | None,
    shared: Mapping[str, Any],
    options: Mapping[str, Mapping[str, Any]],
) -> list[Candidate]:
    """Those asked for, or all that suit the data, and then the controls. A bad option is refused before any work.

    `shared` options go to each of our methods that has them.
    """
    suited = [method for method in methods() if layout.kind in method.kinds]
    settings = {find_method(name).name: values for name, values in options.items()}
    if asked is None:
        asked = [method.name for method in suited]
    elif isinstance(asked, str):
        asked = asked.split(",")
    pairs = list(asked.items()) if isinstance(asked, Mapping) else [(None, entry) for entry in asked]
    candidates: dict[str, Candidate] = {}
    for label, entry in [*pairs, *((None, method.name) for method in suited if method.control)]:
        if isinstance(entry, str):
            method = find_method(entry)
            if method not in suited:
                raise ValueError(
                    f"{method.name} needs a {method.kinds[0]}, and the data was read as {layout}; kind= (--kind) "
                    "overrides that"
                )
            candidate = _by_name(method, time_limit, shared, settings.get(method.name, {}))
        else:
            Adapter(entry)
            name, is_control = (
                (entry.name, entry.is_control) if isinstance(entry, Generator) else (type(entry).__name__, False)
            )
            candidate = Candidate(
                Method(name, "", Generator.kinds, "", is_control),
                partial(Adapter, entry, time_limit=time_limit),
                time_limit,
            )
        if label is not None:
            candidate = candidate._replace(method=candidate.method._replace(name=str(label)))
        if candidates.setdefault(candidate.method.name, candidate).method is not candidate.method:
            raise ValueError(
                f"two methods are named {candidate.method.name!r}; give methods as a dict, with a name for each"
            )
    return list(candidates.values())


def _by_name(method: Method, time_limit: float | None, shared: Mapping[str, Any], own: Mapping[str, Any]) -> Candidate:
    if not method.is_ours:  # it loads only in its own process, so a broken package is one failed row
        return Candidate(method, partial(_registered, method.name, own, time_limit=time_limit), time_limit)
    known = generator(method.name).option_names()
    make = partial(
        generator, method.name, **{"time_limit": time_limit, **{k: v for k, v in shared.items() if k in known}, **own}
    )
    return Candidate(method, make, make().time_limit)


def _registered(name: str, options: Mapping[str, Any], **common: Any) -> Adapter:
    return Adapter(generator(name, **options), **common)
