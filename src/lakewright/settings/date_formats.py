"""Turn strptime's notation into a regular expression that both Python and Arrow can run."""

import re

_MONTH_NAMES = (
    "january jan januar jänner janvier janv enero ene gennaio gen januari janeiro",
    "february feb februar février fevrier févr fév febrero febbraio februari fevereiro fev",
    "march mar märz mär mrz mars marzo maart mrt março",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug août aout agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre decembre déc diciembre dic dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d{2})",
    "m": r"(?P<month>\d{1,2})",
    "b": r"(?P<month_name>[^ ,./0-9-]+)\.?",
    "B": r"(?P<month_name>[^ ,./0-9-]+)",
    "d": r"(?P<day>\d{1,2})",
    "a": r"[a-z]{3}",
    "A": r"[a-z]{3,6}day",
    "H": r"(?P<hour>\d{1,2})",
    "I": r"(?P<hour>\d{1,2})",
    "M": r"(?P<minute>\d{2})",
    "S": r"(?P<second>\d{2})",
    "f": r"(?P<fraction>\d{1,9})",
    "p": r"(?P<half>[ap])m",
    "z": r"(?P<zone>z|[+-]\d{2}:?\d{2})",
    "%": "%",
}


def date_pattern(date_format: str) -> str:
    """Return the pattern for lower-case text in this format."""
    pieces = re.findall(r"%.?|[^%]+", date_format)
    pattern = ""
    for index, piece in enumerate(pieces):
        if not piece.startswith("%"):
            pattern += re.escape(piece.lower())
        elif piece[1:] not in _DIRECTIVES:
            known = " ".join(f"%{letter}" for letter in _DIRECTIVES)
            raise ValueError(f"{piece} is not supported; use {known}")
        else:
            # Without a separator, only two digits a field can be read in one way.
            neighbours = pieces[max(index - 1, 0) : index] + pieces[index + 1 : index + 2]
            packed = any(re.fullmatch("%[YymdHIMS]", other) for other in neighbours)
            pattern += _DIRECTIVES[piece[1]].replace("{1,2}", "{2}" if packed else "{1,2}")
    return pattern


def check_date_format(date_format: str) -> str:
    try:
        fields = re.compile(date_pattern(date_format)).groupindex.keys()
    except re.error:
        raise ValueError(f"{date_format!r} names a field twice") from None
    if not (fields & {"year", "short_year"} and fields & {"month", "month_name"}):
        raise ValueError(f"{date_format!r} needs a year and a month, as in %d/%m/%Y")
    return date_format
