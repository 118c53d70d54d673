"""Open an SBML file within limits, and refuse by name what a network cannot represent."""

from collections.abc import Iterable
from typing import Any
from xml.parsers import expat

import libsbml

MAX_NESTING = 200
MAX_FORMULA = 10_000  # elements
# Faults in notes, annotations and the declared encoding, which leave the equations as they are.
_HARMLESS = {10101, *range(10401, 10405), *range(10801, 10806)}


def open_document(content: bytes) -> Any:
    """The libSBML document, which has a model. Every fault is a `ValueError`."""
    try:
        text = content.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text, as SBML must be. Unpack it, or save it as UTF-8") from None
    _screen(text)
    document = libsbml.readSBMLFromString(text)
    if document.getLevel() == 1:
        raise ValueError("SBML Level 1 is not supported. Convert it to Level 2 or 3")
    for error in map(document.getError, range(document.getNumErrors())):
        if (error.isError() or error.isFatal()) and error.getErrorId() not in _HARMLESS:
            detail = error.getMessage().strip().splitlines()[-1].strip()
            raise ValueError(
                f"line {error.getLine()}: not valid SBML: {error.getShortMessage()}. {detail:.300}"
            )
    if document.getModel() is None:
        raise ValueError("it holds no <model>")
    _refuse_features(document.getModel())
    return document


def _screen(text: str) -> None:
    """Keep from libSBML what could make it read another file or overflow its stack."""
    parser = expat.ParserCreate(namespace_separator=" ")
    depth = in_formula = 0
    formula_depth = MAX_NESTING + 1

    def doctype(*_: object) -> None:
        raise ValueError("it has a <!DOCTYPE>, which SBML does not use. Remove it, or check that it is SBML")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, in_formula, formula_depth
        depth, name = depth + 1, tag.rpartition(" ")[2]
        if depth == 1:
            _check_root(name, attributes)
        if depth <= formula_depth:
            in_formula, formula_depth = 0, depth if name == "math" else MAX_NESTING + 1
        in_formula += 1
        if depth > MAX_NESTING or in_formula > MAX_FORMULA:
            raise ValueError(
                f"line {parser.CurrentLineNumber}: past the limit of {MAX_NESTING} nested elements, "
                f"or of {MAX_FORMULA:,} in one formula"
            )

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartDoctypeDeclHandler, parser.StartElementHandler, parser.EndElementHandler = doctype, start, end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(f"not XML ({error}). Give the model's SBML file") from None


def _check_root(name: str, attributes: dict[str, str]) -> None:
    if name != "sbml":
        raise ValueError(f"it starts with <{name:.40}>, not <sbml>. Give the model's SBML file")
    for attribute, value in attributes.items():
        if attribute.endswith(" required") and value.strip() in ("true", "1"):
            package = attribute.rsplit("/", 2)[-2:][0]
            fix = "Flatten it" if package == "comp" else "Export it as core SBML"
            raise ValueError(f"it requires the SBML package '{package:.40}', which is not supported. {fix}")


def _refuse_features(model: Any) -> None:
    reactions = list(model.getListOfReactions())
    laws = [(reaction, reaction.getKineticLaw()) for reaction in reactions]
    found = {
        "events": model.getListOfEvents(),
        "algebraic rules": [rule for rule in model.getListOfRules() if rule.isAlgebraic()],
        "constraints": model.getListOfConstraints(),
        "fast reactions": [it for it in reactions if it.isSetFast() and it.getFast()],
        "reactions with no kinetic law": [it for it, law in laws if law is None or not law.isSetMath()],
        "kinetic laws with units of their own": [
            it
            for it, law in laws
            if law is not None and {law.getTimeUnits(), law.getSubstanceUnits()} - {"", "time", "substance"}
        ],
    }
    if faults := [f"{feature} ({_listed(parts)})" for feature, parts in found.items() if len(parts)]:
        raise ValueError(f"a pathway cannot represent its {', '.join(faults)}. Remove or rewrite them")


def _listed(parts: Iterable[Any]) -> str:
    names = [f"'{part.getId()}'" if part.getId() else f"line {part.getLine()}" for part in parts]
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
