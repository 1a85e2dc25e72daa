"""Where the sun stands, to about a degree (Spencer's 1971 series, cut after its leading terms)."""

import numpy as np

_DAYS_PER_YEAR = 365.2422


def day_angle(times: np.ndarray) -> np.ndarray:
    """The UTC time of day, from 0 to 2π."""
    return 2 * np.pi * (_days(times) % 1)


def year_angle(times: np.ndarray) -> np.ndarray:
    """The time of year, from 0 to 2π."""
    return 2 * np.pi * (_days(times) / _DAYS_PER_YEAR % 1)


def sun_height(times: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The sine of the sun's elevation, as `time, place`; negative at night."""
    year = year_angle(times)[:, None]
    declination = 0.006918 - 0.399912 * np.cos(year) + 0.070257 * np.sin(year) - 0.006758 * np.cos(2 * year)
    equation_of_time = 0.001868 * np.cos(year) - 0.032077 * np.sin(year)
    equation_of_time -= 0.014615 * np.cos(2 * year) + 0.040849 * np.sin(2 * year)
    hour_angle = day_angle(times)[:, None] - np.pi + equation_of_time + np.radians(lon)
    phi = np.radians(lat)
    return np.sin(phi) * np.sin(declination) + np.cos(phi) * np.cos(declination) * np.cos(hour_angle)


def _days(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64("2000-01-01", "ns")) / np.timedelta64(1, "D")
