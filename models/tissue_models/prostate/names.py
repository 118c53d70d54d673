"""The names and bounds that the settings share with the numerical code."""

_AMOUNT, _GROWTH, _TRANSFER = (0.0, 1e5), (0.8, 1.2), (0.0, 0.1)
BOUNDS = {
    "x1": _AMOUNT,
    "x2": _AMOUNT,
    "x3": _AMOUNT,
    "a11": _GROWTH,
    "a21": _TRANSFER,
    "a22": _GROWTH,
    "a31": _TRANSFER,
    "a32": _TRANSFER,
    "a33": (1.0, 1.2),
    "b11": _GROWTH,
    "b12": _TRANSFER,
    "b22": _GROWTH,
    "b33": _GROWTH,
}
NAMES = list(BOUNDS)
TYPES = ["i", "ii", "iii"]
NOTICE = "For research, not for clinical decisions."
