"""Every method, by name. A method's module is imported when it is first used."""

from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from synthmark.generators.base import Generator

ENTRY_POINTS = "synthmark.methods"

# By name: the class, as module:Class within this package, and a line on what it is.
_OURS = {
    "trees": ("trees:Trees", "Boosted trees, each column given the earlier ones: the default"),
    "bayesnet": ("classical.bayesnet:BayesNet", "A Bayesian network over binned columns"),
    "copula": ("classical.copula:Copula", "A Gaussian copula"),
    "tabddpm": ("neural.diffusion:TabDdpm", "TabDDPM: Gaussian and multinomial diffusion"),
    "tinydiff": ("neural.diffusion:TinyDiff", "Plain Gaussian diffusion"),
    "ctgan": ("neural.ctgan:Ctgan", "CTGAN: a conditional Wasserstein GAN"),
    "tvae": ("neural.tvae:Tvae", "TVAE: a variational autoencoder"),
    "gan": ("neural.gan:Gan", "The original GAN"),
    "pvsgen": ("classical.pvsgen:PvsGen", "PVS-GEN: an ARIMA model for each verified segment"),
    "rtsgan": ("neural.rtsgan:RtsGan", "RTSGAN: a Wasserstein GAN among an autoencoder's codes"),
    "timegan": ("neural.timegan:TimeGan", "TimeGAN: a recurrent GAN in a learned space"),
    "arima": ("classical.arima:Arima", "One automatically chosen ARIMA model"),
    "ses": ("classical.arima:Ses", "Simple exponential smoothing"),
    "svr": ("classical.svr:Svr", "Support vector regression on the last values"),
    "lstm": ("classical.lstm:Lstm", "An LSTM that predicts the next value"),
    "bootstrap": ("controls:Bootstrap", "Real rows or blocks, drawn again"),
    "independent": ("controls:Independent", "Each column drawn alone"),
    "shuffle": ("controls:Shuffle", "Real rows with their time order destroyed"),
    "phase": ("controls:Phase", "The real spectrum with random phases"),
}


class Method(NamedTuple):
    """A method that `generator` can make.

    Attributes
    ----------
    name : str
    home : str
        Its class, as module:Class.
    kinds : tuple of str
        "table", "series" or both.
    summary : str
    control : bool
        Whether it is a yardstick that holds real data, which is never offered and never best.
    needs_torch : bool
    """

    name: str
    home: str
    kinds: tuple[str, ...]
    summary: str
    control: bool = False
    needs_torch: bool = False

    @property
    def is_ours(self) -> bool:
        return self.home.startswith(f"{__package__}.")


@cache
def _our_method(name: str) -> Method:
    """As its class declares it."""
    home, summary = _OURS[name]
    declared = resolve_name(home := f"{__package__}.{home}")
    return Method(name, home, declared.kinds, summary, declared.is_control, declared.needs_torch)


@cache
def _from_packages() -> dict[str, Method]:
    """What other packages register. Nothing of theirs is imported until it is used."""
    from importlib.metadata import entry_points

    found = {}
    for point in entry_points(group=ENTRY_POINTS):
        name, package = point.name.lower(), point.module.partition(".")[0]
        if name not in _OURS:
            found[name] = Method(name, point.value, Generator.kinds, f"From the package {package}")
    return found


def methods() -> list[Method]:
    """Lists our methods, and then those of other packages.

    Returns
    -------
    list of Method

    Examples
    --------
    >>> import synthmark as sm
    >>> sm.methods()[0].name
    'trees'
    """
    return [*map(_our_method, _OURS), *_from_packages().values()]


def find_method(name: str) -> Method:
    key = str(name).strip().lower()
    method = _our_method(key) if key in _OURS else _from_packages().get(key)
    if method is None:
        raise ValueError(f"there is no method {name!r}; the methods are {', '.join([*_OURS, *_from_packages()])}")
    return method


def generator(name: str, preset: str | None = None, **options: Any) -> Generator:
    """Makes an unfitted generator.

    Parameters
    ----------
    name : str
        One of `methods()`.
    preset : str, optional
        A paper's settings, which the options then override.
    **options
        `random_state`, `time_limit` and `repair`, which every method takes, and the method's own.

    Returns
    -------
    Generator

    Raises
    ------
    ValueError
        If the method, the preset or an option is unknown, or an option's value is out of range.

    Examples
    --------
    >>> import synthmark as sm
    >>> sm.generator("trees", random_state=0, rounds=50).rounds
    50
    """
    method = find_method(name)
    factory = resolve_name(method.home)
    if not (isinstance(factory, type) and issubclass(factory, Generator)):  # another package's, with fit and sample
        return factory(**options)
    known = factory.option_names()
    if unknown := [option for option in options if option not in known]:
        raise ValueError(f"{method.name} has no option {unknown[0]!r}; its options are {', '.join(known)}")
    if preset is not None and preset not in factory.presets:
        raise ValueError(f"{method.name} has no preset {preset!r}; it has {', '.join(factory.presets) or 'none'}")
    return factory(**{**factory.presets.get(preset or "", {}), **options})
