"""Whether values look like people's names, addresses or numbers. It reads values alone, never a header."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import numpy as np

_STREET = (
    r"street|st|road|rd|lane|ln|avenue|ave|av|drive|dr|way|court|ct|close|place|pl|boulevard|blvd|terrace|square"
    r"|crescent|circle|parkway|highway|hwy|trail|grove|row|rue|calle|via|rua"
)
_CONTACT = re.compile(
    "|".join(
        [
            r".*[\w.+-]@[\w-]+\.[\w.-]*\w.*",  # an e-mail address, anywhere in the text
            r"(\+|\(|0)(?=(\D*\d){8,15}\D*$)[\d ()./-]+( ?x\d+)?",  # a phone number with a country or area code
            r"(1[ .-])?\d{3}[ .-]\d{2,4}[ .-]\d{4}( ?x\d+)?|\d{3}-\d{4}",  # a North American phone or social number
            r"\d{4}([ -]\d{4}){2,3}",  # a card number
            r"[a-z]{2}\d\d( ?[a-z\d]{4}){2}( ?\d{4})( ?[a-z\d]{1,4}){0,4}",  # an IBAN
            r"(\d{1,3}\.){3}\d{1,3}",  # an IP address
            r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12,}",  # a UUID, or a hash
            rf"((flat|apt\.?|unit) \w+,? )?\d+[a-z]?,? (\w[\w.'-]* ){{0,4}}({_STREET})\b.*",  # 12 Mill Lane
            rf"(({_STREET})\.? \D+|\D*(stra(ss|ß)e|str\.|weg|gata|gate|gatan|vej|veien|laan|straat),? )\d+[a-z]?\b.*",
        ]
    ),
    re.IGNORECASE | re.DOTALL,
)
_LONGEST_CONTACT = 200  # characters; the patterns are not run over whole paragraphs
_TITLE = re.compile(r"(?i)(mr|mrs|ms|miss|dr|prof|herr|frau|mme)\.? \w")
_INITIAL = re.compile(r"[A-Z]\. ?([A-Z]\. ?)?[A-Z][a-z]\S+|[A-Z][a-z]\S+, [A-Z]\.?")
_NAME_WORD = r"[^\W\d_][^\W\d_'’.-]*(['’.-][^\W\d_]*)*"
_NAME_FORM = re.compile(rf"{_NAME_WORD}(,?[ _]{_NAME_WORD}){{0,3}}")
_LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "es_ES", "fr_FR", "it_IT", "nl_NL", "no_NO", "pl_PL", "pt_BR", "tr_TR")

# The share of a column's distinct values that must fit. Towns and colours are often someone's name as well.
_CONTACT_SHARE, _FULL_NAME_SHARE, _GIVEN_NAME_SHARE, _FORM_SHARE = 0.5, 0.5, 0.8, 0.9
_FEWEST_GIVEN_NAMES = 4  # "Max" and "Min" are no team

ACCOUNT_DIGITS = 6  # fewer digits are as likely a postcode, a year or an amount
_LONG_ACCOUNT_DIGITS = 9  # from here on, no measure is this exact
FEWEST_ACCOUNTS = 10
_ROUND_SHARE = 0.5  # amounts often end in zero; a tenth of account numbers do
_EPOCH_RANGE = (6e8, 2.2e9)  # seconds since 1970, from 1989 to 2039


def is_contact(text: str) -> bool:
    """Whether the text is an e-mail, street or network address, or a phone, card or account number."""
    return _CONTACT.fullmatch(text.strip()[:_LONGEST_CONTACT]) is not None


def are_contacts(texts: Sequence[str]) -> bool:
    """Whether most of the distinct texts are ways to reach or to bill someone."""
    return _share([is_contact(text) for text in texts]) >= _CONTACT_SHARE


def are_names(texts: Sequence[str]) -> bool:
    """Whether most of the distinct texts are people's names, by their titles, initials or given names."""
    if _share([bool(_NAME_FORM.fullmatch(text.strip())) for text in texts]) < _FULL_NAME_SHARE:
        return False
    words = [re.split(r"[\s,._]+", text.strip().casefold()) for text in texts]
    if all(len(parts) == 1 for parts in words):
        if len(texts) < _FEWEST_GIVEN_NAMES:
            return False
        return _share([parts[0] in _given_names() for parts in words]) >= _GIVEN_NAME_SHARE
    return _share([_is_full_name(text, parts) for text, parts in zip(texts, words, strict=True)]) > _FULL_NAME_SHARE


def have_name_form(texts: Sequence[str]) -> bool:
    """Whether nearly all are two or three capitalised words, as names in any language are, and some towns."""
    words = [text.split() for text in texts]
    fits = [2 <= len(parts) <= 3 and all(part[0].isupper() and part.isalpha() for part in parts) for parts in words]
    return _share(fits) >= _FORM_SHARE


def are_account_numbers(distinct: np.ndarray, repeat: bool) -> bool:
    """Whether sorted whole numbers look issued, not measured: all of one length, not round, and spread evenly.

    Numbers that never `repeat` need more digits, since prices and counts are often all different too.
    """
    if len(distinct) < FEWEST_ACCOUNTS or distinct[0] <= 0:
        return False
    digits = np.floor(np.log10(distinct.astype(float))).astype(int) + 1
    usual = int(np.median(digits))
    if usual < ACCOUNT_DIGITS + (not repeat) or np.mean(digits == usual) < 0.8:  # a leading zero drops a digit
        return False
    if np.mean(distinct % 10 == 0) >= _ROUND_SHARE or _are_times(distinct):
        return False
    if repeat and usual >= _LONG_ACCOUNT_DIGITS:
        return True
    # The Kolmogorov-Smirnov distance from an even spread, at the 1% level.
    quantiles = (distinct - distinct[0]) / float(distinct[-1] - distinct[0])
    distance = np.abs(quantiles - np.linspace(0, 1, len(distinct))).max()
    return bool(distance < 1.63 / np.sqrt(len(distinct)))


def _are_times(distinct: np.ndarray) -> bool:
    """Dates as yyyymm, yyyymmdd or yyyymmddHHMM, or seconds or their thousandths since 1970."""
    texts = [str(int(number)) for number in distinct[:: max(len(distinct) // 50, 1)]]
    if all(re.fullmatch(r"(1[89]|2[01])\d\d(0\d|1[0-2])([0-3]\d(\d\d){0,3})?", text) for text in texts):
        return True
    first, last = float(distinct[0]), float(distinct[-1])
    return any(_EPOCH_RANGE[0] * unit <= first and last <= _EPOCH_RANGE[1] * unit for unit in (1, 1e3, 1e6, 1e9))


def _is_full_name(text: str, words: list[str]) -> bool:
    if _TITLE.match(text) or _INITIAL.fullmatch(text):
        return True
    given = words[1] if "," in text and len(words) > 1 else words[0]
    return len(words) > 1 and given in _given_names()


@cache
def _given_names() -> frozenset[str]:
    providers = [import_module(f"faker.providers.person.{locale}").Provider for locale in _LOCALES]
    return frozenset(name.casefold() for provider in providers for name in provider.first_names)


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / max(len(flags), 1)
