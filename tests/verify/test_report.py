import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from meteocli.verify import Request, verify
from meteocli.verify.report import write_report
from tests import weather
from tests.verify.forecasts import forecast

SCRIPT = "<script>document.title='ran'</script>"


def report(path, forecasts, obs):
    write_report(verify(forecasts, obs, Request(), for_report=True), path)
    return path.read_text(encoding="utf-8")


def text_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", page)).split())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    obs = weather.stations(days=50).assign_coords(station_id=("station", [SCRIPT, "=1+1", "东四", "D"]))
    good = forecast(obs, noise=0.5)
    good.temperature[40, 2, 0] += 30
    good = good.assign(temperature_p10=good.temperature - 0.2, temperature_p90=good.temperature + 0.2)
    path = tmp_path_factory.mktemp("report") / "report.html"
    report(path, {"poor": forecast(obs, bias=2, seed=2), "<b>good</b>": good}, obs)
    return path


def test_the_report_tells_what_was_planted(path):
    text = text_of(path.read_text(encoding="utf-8"))
    assert "<b>good</b> is the best forecast" in text
    assert "so it is too narrow" in text
    assert re.search(rf"Error \(°C\) 2021-03-21 03:00 {re.escape(SCRIPT)} 3 h \S+ \S+ \+(29|30)", text)
    for part in ("MAE by lead", "MAE by hour", "MAE by month", "at each station", "How this was made"):
        assert part in text


def test_the_page_stands_alone_and_names_stay_text(path):
    page = path.read_text(encoding="utf-8")
    assert "<script" not in page and "<b>good" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_one_short_grid_forecast_of_rain(tmp_path):
    obs = weather.grid(days=2, shape=(8, 9))
    obs = obs.assign(precipitation=np.maximum(obs.temperature - 10, 0).assign_attrs(units="mm"))
    made = forecast(obs, "precipitation", noise=0.1, issues=[30])
    made["precipitation_probability"] = (made.precipitation > 0.1) * 0.9
    text = text_of(report(tmp_path / "rain.html", made, obs))
    for part in ("72 grid cells", "SSIM", "FSS", "Chance of rain", "root-mean-square error"):
        assert part in text
    assert not re.search(r"\bnan\b", text)


def chromium(folder, *arguments):
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [shutil.which("chromium") or "chromium", *options, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.external
def test_in_a_browser_at_phone_and_desktop_widths(path, tmp_path):
    # Without its own policy, which would hide a script that slipped in, and stop the one that measures.
    page = re.sub(r"<meta http-equiv[^>]*>", "", path.read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for width in (360, 1200))
    measure = """onload = () => document.body.textContent = JSON.stringify(
      [0, 1].map(i => frames[i].document).map(d => ({
        title: d.title,
        overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth,
        drawn: [...d.images].map(image => image.naturalWidth > 0 && image.width >= 300)})))"""
    (tmp_path / "frames.html").write_text(f"<meta charset=utf-8><script>{measure}</script>{frames}", encoding="utf-8")
    dom = chromium(tmp_path, "--dump-dom", (tmp_path / "frames.html").as_uri())
    for view in json.loads(re.search(r"<body>(.*)</body>", dom)[1]):
        assert view["title"].startswith("Forecast verification")
        assert view["overflow"] == 0
        assert view["drawn"] == [True] * 9


@pytest.mark.external
def test_it_prints_on_a_few_pages(path, tmp_path):
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}", path.as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 7
