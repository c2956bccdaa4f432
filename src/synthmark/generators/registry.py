"""Every method, by name. A method's module is imported when it is first used."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from synthmark.generators.base import Generator

ENTRY_POINTS = "synthmark.methods"
TABLE, SERIES, BOTH = ("table",), ("series",), ("table", "series")


class Method(NamedTuple):
    name: str
    home: str  # module:Class, within this package for our own
    kinds: tuple[str, ...]
    summary: str
    control: bool = False  # a yardstick that holds real data: never offered, never best
    needs_torch: bool = False


METHODS = {
    method.name: method
    for method in [
        Method("trees", "trees:Trees", BOTH, "Boosted trees, each column given the earlier ones: the default"),
        Method("tabddpm", "diffusion:TabDdpm", TABLE, "TabDDPM: Gaussian and multinomial diffusion", needs_torch=True),
        Method("tinydiff", "diffusion:TinyDiff", TABLE, "Plain Gaussian diffusion", needs_torch=True),
        Method("ctgan", "ctgan:Ctgan", TABLE, "CTGAN: a conditional Wasserstein GAN", needs_torch=True),
        Method("tvae", "tvae:Tvae", TABLE, "TVAE: a variational autoencoder", needs_torch=True),
        Method("gan", "gan:Gan", TABLE, "The original GAN", needs_torch=True),
        Method("pvsgen", "pvsgen:PvsGen", SERIES, "PVS-GEN: an ARIMA model for each verified segment"),
        Method(
            "rtsgan",
            "rtsgan:RtsGan",
            SERIES,
            "RTSGAN: a Wasserstein GAN among an autoencoder's codes",
            needs_torch=True,
        ),
        Method("timegan", "timegan:TimeGan", SERIES, "TimeGAN: a recurrent GAN in a learned space", needs_torch=True),
        Method("arima", "arima:Arima", SERIES, "One automatically chosen ARIMA model"),
        Method("ses", "arima:Ses", SERIES, "Simple exponential smoothing"),
        Method("svr", "svr:Svr", SERIES, "Support vector regression on the last values"),
        Method("lstm", "lstm:Lstm", SERIES, "An LSTM that predicts the next value", needs_torch=True),
        Method("bootstrap", "controls:Bootstrap", BOTH, "Real rows or blocks, drawn again", control=True),
        Method("independent", "controls:Independent", BOTH, "Each column drawn alone", control=True),
        Method("shuffle", "controls:Shuffle", SERIES, "Real rows with their time order destroyed", control=True),
        Method("phase", "controls:Phase", SERIES, "The real spectrum with random phases", control=True),
    ]
}


@cache
def _from_packages() -> dict[str, Method]:
    """What other packages register. Nothing of theirs is imported until it is used."""
    from importlib.metadata import entry_points

    points = [point for point in entry_points(group=ENTRY_POINTS) if point.name.lower() not in METHODS]
    return {
        p.name.lower(): Method(p.name.lower(), p.value, BOTH, f"From the package {p.module.partition('.')[0]}")
        for p in points
    }


def methods() -> list[Method]:
    """Our methods, and then those of other packages."""
    return [*METHODS.values(), *_from_packages().values()]


def find_method(name: str) -> Method:
    key = str(name).strip().lower()
    method = METHODS.get(key) or _from_packages().get(key)
    if method is None:
        raise ValueError(f"there is no method {name!r}; the methods are {', '.join(m.name for m in methods())}")
    return method


def generator(name: str, preset: str | None = None, **options: Any) -> "Generator":
    """An unfitted generator. Every method takes `random_state` and `time_limit`, beside its own options.

    `preset` names a paper's settings, which the options then override.
    """
    method = find_method(name)
    factory = resolve_name(f"{__package__}.{method.home}" if method.name in METHODS else method.home)
    if not hasattr(factory, "option_names"):  # another package's, with only fit and sample
        return factory(**options)
    known = factory.option_names()
    if unknown := [option for option in options if option not in known]:
        raise ValueError(f"{method.name} has no option {unknown[0]!r}; its options are {', '.join(known)}")
    if preset is not None and preset not in factory.presets:
        raise ValueError(f"{method.name} has no preset {preset!r}; it has {', '.join(factory.presets) or 'none'}")
    return factory(**{**factory.presets.get(preset, {}), **options})
