"""Colours that stay apart for colour-blind readers: Okabe and Ito's, on neutral ground."""

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
VERMILION = "#d55e00"
YELLOW = "#f0e442"

INK = "#1b2733"
MUTED = "#5b6875"
GREY = "#a3adb8"
GRID = "#e3e7ec"

SEA = "#e4edf3"
LAND = "#fbfaf7"
COAST = "#c3d0da"
BORDER = "#a9b1ba"
STATE_LINE = "#d9dbdc"

PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW, INK)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def workload_colour(index: int) -> str:
    """Yellow is lost on pale land, so three of Paul Tol's muted colours take its place."""
    colours = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY, "#332288", "#999933", "#882255")
    return colours[index % len(colours)]
