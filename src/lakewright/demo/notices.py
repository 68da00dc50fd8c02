"""Notices of made-up acts, in the layout that EUR-Lex's Cellar serves."""

from collections.abc import Callable
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from lxml.builder import ElementMaker  # type: ignore[import-not-found]
from lxml.etree import _Element, indent, tostring

_element: Callable[..., _Element] = ElementMaker()


class _Kind(NamedTuple):
    letter: str
    english: str
    german: str


_KINDS = {
    "REG": _Kind("R", "Regulation", "verordnung"),
    "DIR": _Kind("L", "Directive", "richtlinie"),
    "DEC": _Kind("D", "Decision", "beschluss"),
}
_SUBJECTS = (
    ("desk lamps", "Schreibtischlampen", "lighting"),
    ("floor lamps", "Stehlampen", "lighting"),
    ("door mats", "Fußmatten", "floor coverings"),
    ("office chairs", "Bürostühle", "furniture"),
    ("shelves", "Regale", "furniture"),
    ("café tables", "Cafétische", "furniture"),
    ("cardboard boxes", "Kartons", "packaging"),
)


class _Act(NamedTuple):
    number: int
    day: str
    english: str
    german: str
    topic: str
    amends: tuple["_Act", ...] = ()
    kind: str = "REG"
    days_until_in_force: int = 20

    @property
    def celex(self) -> str:
        return f"3{self.day[:4]}{_KINDS[self.kind].letter}{self.number:04}"  # years that no real act has

    @property
    def in_force_from(self) -> date:
        return date.fromisoformat(self.day) + timedelta(self.days_until_in_force)

    @property
    def cellar_id(self) -> str:
        return f"00000000-0000-4000-8000-{self.number:012}"


_LAMPS = _Act(1, "2099-01-15", "desk lamps", "Schreibtischlampen", "lighting")
_MATS = _Act(2, "2099-03-02", "door mats", "Fußmatten", "floor coverings")
_LABELS = _Act(3, "2099-09-21", "labels on lamps and mats", "Etiketten", "labelling", amends=(_LAMPS, _MATS))


def notice_files(chance: Random) -> dict[str, bytes]:
    return {f"{act.celex}.xml": _notice(act) for act in (*_earlier_acts(chance), _LAMPS, _MATS, _LABELS)}


def _earlier_acts(chance: Random) -> list[_Act]:
    """Enough of them for a chart to show something. Each amends the first on its subject."""
    days = sorted(date(2095, 1, 1) + timedelta(chance.randrange(4 * 365)) for _ in range(27))
    acts: list[_Act] = []
    for number, day in enumerate(days, _LABELS.number + 1):
        english, german, topic = chance.choice(_SUBJECTS)
        amends = tuple(act for act in acts if act.english == english)[:1]
        kind = chance.choices(list(_KINDS), weights=(3, 1, 2))[0]
        wait = chance.choices((1, 3, 20, 60, 90), weights=(2, 3, 6, 1, 1))[0]
        acts.append(_Act(number, day.isoformat(), english, german, topic, amends, kind, wait))
    return acts


def _notice(act: _Act) -> bytes:
    kind = _KINDS[act.kind]
    titles = {
        "DEU": f"Beispiel{kind.german} über {act.german}",
        "ENG": f"Example {kind.english.lower()} on {act.english}",
    }
    notice = _element("NOTICE", _work(act), decoding="eng", type="tree")
    for position, (language, title) in enumerate(titles.items(), start=1):
        identifier = f"{act.cellar_id}.{position:04}"
        notice.extend([_expression(identifier, language, title), _manifestation(identifier)])
    indent(notice)
    return tostring(notice, encoding="UTF-8", xml_declaration=True)


def _work(act: _Act) -> _Element:
    eurovoc = "WORK_IS_ABOUT_CONCEPT_EUROVOC"
    return _element(
        "WORK",
        _uri("cellar", act.cellar_id),
        # The amended acts are embedded whole, so the first CELEX number in the file is not this act's.
        *map(_amendment, act.amends),
        _value("RESOURCE_LEGAL_ID_CELEX", act.celex),
        _value("WORK_DATE_DOCUMENT", act.day),
        _value("RESOURCE_LEGAL_DATE_ENTRY-INTO-FORCE", act.in_force_from.isoformat()),
        _value("RESOURCE_LEGAL_DATE_END-OF-VALIDITY", "9999-12-31"),
        _value("RESOURCE_LEGAL_IN-FORCE", "false"),
        _value("LASTMODIFICATIONDATE", f"{act.in_force_from}T09:30:00.000+01:00"),
        _concept("WORK_HAS_RESOURCE-TYPE", act.kind, _KINDS[act.kind].english),
        _concept("WORK_CREATED_BY_AGENT", "EXAMPLE", "Example Council"),
        _element(eurovoc, _concept(f"{eurovoc}_CONCEPT", f"c_{act.topic.replace(' ', '_')}", act.topic)),
    )


def _amendment(target: _Act) -> _Element:
    return _element(
        "RESOURCE_LEGAL_AMENDS_RESOURCE_LEGAL",
        _uri("cellar", target.cellar_id),
        _element("SAMEAS", _uri("celex", target.celex)),
        _element("EMBEDDED_NOTICE", _work(target)),
    )


def _expression(identifier: str, language: str, title: str) -> _Element:
    uses_language = _element("EXPRESSION_USES_LANGUAGE", _element("IDENTIFIER", language))
    return _element(
        "EXPRESSION", _uri("cellar", identifier), uses_language, _value("EXPRESSION_TITLE", title)
    )


def _manifestation(expression: str) -> _Element:
    return _element(
        "MANIFESTATION",
        _uri("cellar", f"{expression}.01"),
        _value("MANIFESTATION_TYPE", "xhtml"),
        _element("MANIFESTATION_HAS_ITEM", _uri("cellar", f"{expression}.01/DOC_1")),
        _element("MANIFESTATION_MANIFESTS_EXPRESSION", _uri("cellar", expression)),
    )


def _uri(scheme: str, identifier: str) -> _Element:
    address = _element("VALUE", f"https://example.org/{scheme}/{identifier}")
    return _element("URI", address, _element("IDENTIFIER", identifier), _element("TYPE", scheme))


def _concept(tag: str, code: str, label: str) -> _Element:
    return _element(tag, _element("IDENTIFIER", code), _element("PREFLABEL", label))


def _value(tag: str, text: str) -> _Element:
    return _element(tag, _element("VALUE", text))
