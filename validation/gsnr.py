"""The closed-form GSNR against GNPy's worst channel."""

from placer.physics.channel_plan import BANDS
from placer.physics.gn_model import Glass, Signal, span_noise, to_db
from validation.measurements import Errors, Row, judge, table


def c_band() -> Errors:
    return judge([row for row in table("gnpy_lines") if row["loaded_bands"] == "C"], _error_db)


def c_and_l(tilted: bool = False) -> Errors:
    """With Raman scattering between the bands, and each band's worst channel as a row."""
    rows = [row for row in table("gnpy_lines") if row["loaded_bands"] == "C+L" and row["srs"] == "True"]
    return judge([row for row in rows if bool(float(row["launch_tilt_db"])) == tilted], _error_db)


def _error_db(row: Row) -> float:
    def number(column: str) -> float:
        return float(row[column])

    signal = Signal(
        baud_gbd=number("baud_gbd"),
        spacing_ghz=number("spacing_ghz"),
        channels=tuple((band, int(row["channels_in_band"])) for band in BANDS if band in row["loaded_bands"]),
        noise_figure_db=number("nf_c_db"),
        connectors_db=number("con_in_db") + number("con_out_db"),
        max_output_dbm=float("inf"),
    )
    glass = Glass(number("loss_db_per_km"), number("dispersion_ps_nm_km"), number("gamma_per_w_km"))
    launch_dbm, band = number("launch_dbm_per_ch"), BANDS.index(row["reported_band"])
    spans = [span_noise(((float(km), glass),), signal, 0, launch_dbm) for km in row["spans_km"].split(";")]
    return -to_db(sum(span.amplifier[band] + span.nonlinear for span in spans)) - number("worst_gsnr_01nm_db")
