"""Which columns name someone or something, and so get stand-ins instead of being learned.

Some values decide it alone, such as e-mail addresses. Otherwise the evidence is added up: the form of the values,
how evenly they repeat, what else they settle, and the header as a hint for or against.
"""

import re
from collections.abc import Collection, Hashable

import numpy as np

from synthmark.schema.keys import personal, serial_numbers
from synthmark.schema.keys.column_counts import ColumnCounts, header_words

MANY = 20  # fewer machines or sites than this are no crowd to hide in, and fewer labels are a plain category

_KEY_HEADER = re.compile(r"\b(id|uuid|guid|key)$|^index$")
_CONTACT_HEADER = re.compile(
    r"\b(e ?mail|(tele)?phone|mobile|tel|fax|ssn|iban|passport|mrn|address)( (no|nr|num|number|line|\d))*$"
)
_NAME_HEADER = re.compile(r"\b((first|last|full|given|family|middle|user|nick) ?name|surname|forename)$")
_NAME_PART_HEADER = re.compile(r"\b((first|last|given|family|middle) ?name|surname|forename)$")
_PERSON_HEADER = re.compile(
    r"\b(patient|person|customer|client|member|user|employee|student|pupil|subject|participant|respondent|owner"
    r"|driver|player|doctor|nurse|manager|account|card|household|guest|donor)( ?(name|id|key|no|nr|num|number|code))?$"
)
_NUMBERED_HEADER = re.compile(r"\b(no|nr|num|number|code|account|ref)\b|^column 1$")
_THING_HEADER = re.compile(
    r"\b(city|town|township|village|state|province|county|country|region|district|ward|borough|area|zone|place"
    r"|neighbou?rhood|zip|zipcode|postcode|postal|airport|dest|destination|origin|station|route|product|item|sku"
    r"|brand|model|category|type|class|genre|species|title|job|occupation|department|diagnosis|language|team)\b"
)
_MEASURE_HEADER = re.compile(
    r"\b(amount|price|cost|value|salary|income|wage|pay|balance|debt|loan|revenue|sales|total|count|volume|weight"
    r"|rank|population|pop|gdp|size|bytes|distance|time|date|year|day|age|reading|easting|northing"
    r"|timestamp|epoch|elapsed|seconds?|minute|hour|week|month|period|step|ts|t)\b"
)

_CROWD = 60  # so many labels, with none much commoner than the rest, are a list of individuals
_EVEN = 5  # the commonest label's rows over the mean
_CODE_LETTERS = 4  # airports, states and currencies have short codes; people do not
_SERIAL_DIGITS = 5  # in text: "E11.9" and "FY2024" are codes, and "AB-30417" was issued to someone
_FREE_TEXT_SHARE = 0.3  # distinct texts over rows
_LONE_SHARE = 0.8  # or texts that come once, over distinct ones


def find_identifiers(table: list[ColumnCounts], undecided: Collection[Hashable]) -> set[Hashable]:
    """Those of the `undecided` columns that name subjects, rows or entities."""
    waiting = [column for column in table if column.name in undecided and (column.texts or column.is_whole)]
    keys = [column for column in waiting if names_people(column) or _is_key(column)]
    # Another name for the same subjects is a key too, such as a name beside a record number.
    aliases = [
        other
        for key in keys
        if not hints_at_things(key)
        for other in key.settled
        if other in waiting and _is_alias(other, key)
    ]
    return {column.name for column in keys + aliases}


def names_people(column: ColumnCounts) -> bool:
    """Whether the values are names, addresses or numbers of people, however few."""
    header, texts = column.header, column.texts
    if column.is_whole:
        return _is_long(column) and bool(_CONTACT_HEADER.search(header) or _PERSON_HEADER.search(header))
    if not texts:
        return False
    if personal.are_contacts(texts) or _NAME_HEADER.search(header):
        return True
    if _CONTACT_HEADER.search(header) and all(len(text) > _CODE_LETTERS and re.search(r"\d", text) for text in texts):
        return True
    if (_PERSON_HEADER.search(header) or header == "name") and personal.have_name_form(texts):
        return True
    if _THING_HEADER.search(header) and len(column.distinct) < MANY:  # Charlotte, Florence and Victoria are places too
        return False
    # Labels in code style, of which a few take most rows, are channels or firms even where they read as names.
    if all(text.islower() and " " not in text for text in texts) and not _is_even(column):
        return False
    return personal.are_names(texts)


def hints_at_people(column: ColumnCounts) -> bool:
    return bool(_PERSON_HEADER.search(column.header) or _CONTACT_HEADER.search(column.header)) or names_people(column)


def hints_at_things(column: ColumnCounts) -> bool:
    return _THING_HEADER.search(column.header) is not None and not hints_at_people(column)


def is_person_word(words: str) -> bool:
    """Whether a name, as `header_words` gives it, is that of a kind of person or of such a person's key."""
    return _PERSON_HEADER.search(words) is not None


def is_key_word(words: str) -> bool:
    """Whether a name, as `header_words` gives it, is that of a key."""
    return _KEY_HEADER.search(words) is not None


def is_measure_word(words: str) -> bool:
    """Whether a name, as `header_words` gives it, is that of an amount or a time."""
    return _MEASURE_HEADER.search(words) is not None


def is_thing_word(words: str) -> bool:
    """Whether a name, as `header_words` gives it, is that of a kind of thing or place."""
    return _THING_HEADER.search(words) is not None and not is_person_word(words)


def is_part_of_a_name(name: Hashable) -> bool:
    """Whether the column holds given or family names, which repeat among people who have nothing else in common."""
    return _NAME_PART_HEADER.search(header_words(name)) is not None


def is_free_text(column: ColumnCounts) -> bool:
    """Whether it has so many different texts that only the stock answers among them are labels."""
    distinct, lone = len(column.distinct), np.count_nonzero(column.counts == 1)
    if hints_at_things(column) and lone < distinct / 2:  # a list of countries, say, in a short table
        return False
    is_varied = distinct > _FREE_TEXT_SHARE * column.rows or (lone > _LONE_SHARE * distinct and lone > MANY)
    return bool(column.texts and distinct > MANY and is_varied)


def find_fingerprint(table: list[ColumnCounts]) -> ColumnCounts | None:
    """A number or date that tells subjects apart where no key does, such as an age to the day.

    It has many values that repeat evenly, and the rows that share one agree on a label and on an unrelated number.
    """
    found = []
    for column in table:
        if not column.is_measured or len(column.distinct) < _CROWD or column.is_dense:
            continue
        if column.rows < 1.5 * len(column.distinct) or not _is_even(column):
            continue
        if len(column.settled) >= 2 and _has_own_numbers(column):
            found.append(column)
    return max(found, key=lambda column: len(column.settled), default=None)


def _is_key(column: ColumnCounts) -> bool:
    distinct = len(column.distinct)
    is_keyed = _KEY_HEADER.search(column.header) is not None
    if column.rows < 3:
        return False
    if distinct == column.rows and (is_keyed or not column.is_whole):
        return True
    if is_keyed and distinct > MANY and not (column.is_dense and _MEASURE_HEADER.search(column.header)):
        return True
    if column.is_whole:
        return _is_numbered(column)
    return _are_serials(column) or (distinct >= MANY and _evidence(column) > 0)


def _is_numbered(column: ColumnCounts) -> bool:
    """Whether whole numbers were issued to subjects, and not measured."""
    distinct = np.sort(column.distinct)
    repeats = column.rows > 1.1 * len(distinct)
    is_hinted = hints_at_people(column) or _NUMBERED_HEADER.search(column.header) is not None
    if _MEASURE_HEADER.search(column.header) and not is_hinted and distinct[0] < 10**8:
        return False
    # A reading that only rises is a meter.
    is_rising = not repeats and bool((column.distinct[1:] > column.distinct[:-1]).all())
    if personal.are_account_numbers(distinct, repeats) and (is_hinted or not is_rising):
        return True
    if len(distinct) < MANY:
        return False
    if not repeats:
        return (is_hinted and distinct[0] >= 10**4) or serial_numbers.numbers_rows(column)
    if hints_at_things(column):
        return False
    if serial_numbers.numbers_blocks(column):
        return True
    if hints_at_people(column) and _is_even(column):
        return True
    return (is_hinted or (column.is_dense and _is_even(column))) and _has_own_numbers(column)


def _are_serials(column: ColumnCounts) -> bool:
    """Whether texts are ten or more numbers that were issued, with or without a prefix."""
    if len(column.distinct) < personal.FEWEST_ACCOUNTS or hints_at_things(column):
        return False
    if all(re.fullmatch(r"\d+-(\d+|[QWMH]\d+)", text) for text in column.texts):  # 1990-94, 100-199, 2024-W07
        return False
    fits = []
    for text in column.texts:
        least = personal.ACCOUNT_DIGITS if text.isdigit() else _SERIAL_DIGITS
        has_digits = sum(character.isdigit() for character in text) >= least
        fits.append(has_digits and re.fullmatch(r"([A-Za-z#]+[ _-]?)?[A-Za-z\d_-]+", text) is not None)
    return bool(np.mean(fits) >= 0.9)


def _evidence(column: ColumnCounts) -> int:
    """Points for a text column's being a key, less points against."""
    is_crowd = len(column.distinct) >= _CROWD
    is_numbered = np.mean([re.fullmatch(r"\S*\d\S*", text) is not None for text in column.texts]) > 0.9
    points = [
        has_attributes(column),
        len(column.settled) >= 3 and is_crowd,
        personal.have_name_form(column.texts) and (_is_even(column) or has_attributes(column)),
        is_crowd and _is_even(column),
        is_crowd and is_numbered and column.rows < MANY * len(column.distinct),
        hints_at_people(column),
    ]
    is_short_code = np.mean([text.isalpha() and len(text) <= _CODE_LETTERS for text in column.texts]) > 0.9
    return sum(map(bool, points)) - 2 * hints_at_things(column) - int(is_short_code)


def _is_even(column: ColumnCounts) -> bool:
    return bool(column.counts.max() <= _EVEN * max(column.counts.mean(), 2))


def _is_long(column: ColumnCounts) -> bool:
    return bool(np.median(column.distinct.astype(float)) >= 10 ** (personal.ACCOUNT_DIGITS - 1))


def has_attributes(column: ColumnCounts) -> bool:
    """Whether it settles a fine-grained number or date."""
    return any(_is_attribute(other, column) for other in column.settled)


def _is_attribute(other: ColumnCounts, key: ColumnCounts) -> bool:
    """Whether a settled column is fine-grained. A state settles its region and its code, but it has no birthday."""
    is_code = other.is_dense and len(other.distinct) == len(key.distinct)
    return other.is_measured and not is_code and len(other.distinct) >= min(len(key.distinct) // 2, MANY)


def _has_own_numbers(column: ColumnCounts) -> bool:
    """Whether a number settles an attribute that does not move smoothly with it, as a year of birth does with age."""
    rows = np.zeros(len(column.distinct), np.intp)
    known = np.flatnonzero(column.codes >= 0)
    rows[column.codes[known]] = known
    rows = rows[np.argsort(column.distinct)]
    for other in column.settled:
        if _is_attribute(other, column):
            codes = other.codes[rows]
            ranks = np.argsort(np.argsort(other.distinct))[codes[codes >= 0]]
            if np.abs(np.diff(ranks)).mean() > len(other.distinct) / 6:  # half of what a random order gives
                return True
    return False


def _is_alias(other: ColumnCounts, key: ColumnCounts) -> bool:
    fewest = 3 if names_people(key) else personal.FEWEST_ACCOUNTS
    if len(other.distinct) < max(0.9 * len(key.distinct), fewest) or hints_at_things(other):
        return False
    if other.is_whole:
        return (_is_long(other) or other.is_dense) and not _MEASURE_HEADER.search(other.header)
    return True
