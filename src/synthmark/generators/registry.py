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
# Likewise, but each is offered only where another package is installed.
_OUTSIDE = {
    "sdv.copula": ("outside.sdv:SdvCopula", "SDV's Gaussian copula"),
    "sdv.ctgan": ("outside.sdv:SdvCtgan", "SDV's CTGAN"),
    "sdv.tvae": ("outside.sdv:SdvTvae", "SDV's TVAE"),
    "sdv.par": ("outside.sdv:SdvPar", "SDV's PAR: a recurrent network"),
    "sdv.hma": ("outside.sdv:SdvHma", "SDV's HMA: copulas, parents over children"),
    "mostlyai": ("outside.mostlyai:MostlyAi", "MOSTLY AI's TabularARGN"),
}
# By the first word of such a name: the package, and the oldest major version with the API that is used.
_PACKAGES = {"sdv": ("sdv", 2), "mostlyai": ("mostlyai-engine", 2)}


class Method(NamedTuple):
    """A method that `generator` can make.

    Attributes
    ----------
    name : str
    home : str
        Its class, as module:Class.
    kinds : tuple of str
        Among "table", "series" and "database".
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
        """Whether its class is in synthmark, as those around SDV and MOSTLY AI's engine are too."""
        return self.home.startswith(f"{__package__}.")

    @property
    def is_outside(self) -> bool:
        """Whether its model comes from another package."""
        return not self.is_ours or self.home.startswith(f"{__package__}.outside.")


@cache
def _our_method(name: str) -> Method:
    """As its class declares it."""
    home, summary = (_OURS | _OUTSIDE)[name]
    declared = resolve_name(home := f"{__package__}.{home}")
    return Method(name, home, declared.kinds, summary, declared.is_control, declared.needs_torch)


def _package_lacking(name: str) -> str | None:
    """What must be installed for an outside method, if anything. The package itself is not imported: that is slow."""
    from importlib.metadata import distributions

    package, oldest = _PACKAGES[name.partition(".")[0]]
    found = next(iter(distributions(name=package)), None)
    return None if found and int(found.version.partition(".")[0]) >= oldest else f"{package}>={oldest}"


def _built_in() -> list[str]:
    return [*_OURS, *(name for name in _OUTSIDE if not _package_lacking(name))]


@cache
def _from_packages() -> dict[str, Method]:
    """What other packages register. Nothing of theirs is imported until it is used."""
    from importlib.metadata import entry_points

    found = {}
    for point in entry_points(group=ENTRY_POINTS):
        name, package = point.name.lower(), point.module.partition(".")[0]
        if name not in _OURS | _OUTSIDE:
            found[name] = Method(name, point.value, Generator.kinds, f"From the package {package}")
    return found


def methods() -> list[Method]:
    """Lists our methods, and then those of other packages that are installed.

    Returns
    -------
    list of Method

    Examples
    --------
    >>> import synthmark as sm
    >>> sm.methods()[0].name
    'trees'
    """
    return [*map(_our_method, _built_in()), *_from_packages().values()]


def find_method(name: str) -> Method:
    """Raises ValueError if there is no such method, or its package is not installed."""
    key = str(name).strip().lower()
    if key in _OUTSIDE and (package := _package_lacking(key)):
        raise ValueError(f"{key} needs another package: pip install '{package}'")
    method = _our_method(key) if key in _OURS | _OUTSIDE else _from_packages().get(key)
    if method is None:
        names = ", ".join([*_built_in(), *_from_packages()])
        raise ValueError(f"there is no method {name!r}; the methods are {names}")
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
