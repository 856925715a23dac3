"""The bands in which spectra are measured, in Hz."""

MOMENT_BAND = (250, 7200)
HIGH_BAND = (4300, 6000)  # Telephone speech lacks this band.
MIDDLE_BAND = (1700, 3400)
