"""Writes the tutorial's spreadsheet and fiber map, as people save them. Every figure is made up.

Run `python scenarios/build_tutorial.py` after a change.
"""

import zipfile
from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Font

HEADERS = (
    *("Site", "Latitude", "Longitude", "Grid tie (MW)", "Power price (¢/kWh)"),
    *("PUE", "Fixed cost ($M/yr)", "Landlord"),
)
SITES = (
    ("Alder", 33.58, -96.6, 50, 5.5, 1.2, 1.5, "Owned"),
    ("Birch", 33.59, -97.18, 45, 6.8, 1.25, 1.5, "Prairie Estates"),
    ("Cedar", 34.15, -97.2, 50, 5.1, 1.2, 2, "Owned"),
    ("Dogwood", 34.17, -96.33, 30, 6.2, 1.3, 1.5, "Prairie Estates"),
)

# By carrier and name. The ends miss one another by tens of metres, as they often do in a drawn map.
# The west leg and the express share one trench for 11 km.
LINES = {
    "Bluestem": {
        "West leg": "-97.12,34.15 -97.17,34.02 -97.13,33.9 -97.13,33.8 -97.17,33.72 -97.14,33.63",
        "South leg": "-97.1396,33.6302 -96.98,33.6 -96.8,33.6 -96.63,33.62",
        "East leg": "-96.6297,33.6203 -96.48,33.7 -96.36,33.86 -96.33,34 -96.37,34.13",
        "North leg": "-96.3704,34.1302 -96.6,34.24 -96.88,34.24 -97.1196,34.1503",
    },
    "Caliche": {
        "Express": "-97.1197,34.1496 -97.07,34.02 -97.1297,33.9 -97.1297,33.8 -96.9,33.74 -96.6304,33.6203",
    },
}


def build(folder: Path) -> None:
    _workbook().save(folder / "sites.xlsx")
    with zipfile.ZipFile(folder / "fiber.kmz", "w") as archive:
        archive.writestr(zipfile.ZipInfo("doc.kml"), _kml())


def _workbook() -> Workbook:
    book = Workbook()
    sheet = book.active
    sheet.title = "Sites"
    for row in (["Candidate sites (every figure is made up)"], [], HEADERS, *SITES):
        sheet.append(row)
    for cell in (sheet["A1"], *sheet[3]):
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = 20
    return book


def _kml() -> str:
    folders = (
        f"<Folder><name>{carrier}</name>\n{''.join(_placemark(carrier, *line) for line in lines.items())}"
        "</Folder>\n"
        for carrier, lines in LINES.items()
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">\n'
        f"<Document><name>Made-up fiber</name>\n{''.join(folders)}</Document></kml>\n"
    )


def _placemark(carrier: str, name: str, coordinates: str) -> str:
    return (
        f"<Placemark><name>{name}</name>"
        f'<ExtendedData><Data name="Carrier"><value>{carrier}</value></Data></ExtendedData>'
        f"<LineString><coordinates>{coordinates}</coordinates></LineString></Placemark>\n"
    )


if __name__ == "__main__":
    build(Path(__file__).parent / "tutorial")
