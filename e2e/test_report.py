"""`compare` and `report`, on files and on a sweep, and the HTML in a real browser."""

import csv
import gzip
import io
import json
import re
import shutil

import pytest
import yaml

from harness import ROOT, merged, relayout

MARKUP = '"><img src=x onerror=console.error(1)>'


def result(rate, valid=64, name="in=8192,out=128,c=1", **more):
    rounds = [{"requests": 64, "valid": valid, "outputTokensPerSecond": rate}] * 3
    case = {"suite": "matrix", "name": name, "rounds": rounds}
    return json.dumps({"schemaVersion": 1, "cases": [case], **more})


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.json"
    path.write_text(result(82.94))
    return path


def test_compare_quotes_a_change_only_for_clean_runs(old):
    assert "+11.2%" in relayout("compare", old, "-", stdin=result(92.22)).stdout
    spoiled = relayout("compare", old, "-", "-o", "json", stdin=result(92.22, valid=63))
    (case,) = json.loads(spoiled.stdout)["cases"]
    assert (case["verdict"], case["changePercent"]) == ("Withheld", None)


@pytest.mark.parametrize(
    "encode", [lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
def test_a_result_file_may_be_gzipped_or_utf16(old, tmp_path, encode):
    new = tmp_path / "new"
    new.write_bytes(encode(result(92.22)))
    assert "+11.2%" in relayout("report", "-f", old, new).stdout


def test_bad_input_is_named(old):
    for arguments, stdin, words in [
        (["compare", old, "missing.json"], "", "missing.json"),
        (["compare", old, old, "--metric", "Speed"], "", "OutputThroughput"),
        (["compare", old, old, "--launch-noise-percent", "nan"], "", "nan"),
        (["compare", old, "-"], result(-1), "cases[0].rounds[0].outputTokensPerSecond"),
        (["report"], "", "-f"),
        (["report", "-f", old, "--candidate", "odl"], "", "only old"),
    ]:
        assert words in relayout(*arguments, stdin=stdin, status=2).stderr


SOUND = gzip.compress(result(1).encode())


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(lambda: b"", "not valid JSON", id="empty"),
        pytest.param(lambda: result(1).encode()[:-9], "not valid JSON", id="cut"),
        pytest.param(lambda: SOUND[:-9], "gzip data is damaged", id="cut-gzip"),
        pytest.param(lambda: SOUND[:-8] + bytes(8), "gzip data is damaged", id="checksum"),
        pytest.param(lambda: b'{"kind": "Pod"}', "not a result file", id="foreign"),
        pytest.param(lambda: b"[" * 100_000, "nested more than", id="deep"),
        pytest.param(
            lambda: gzip.compress(b"[" + b"{}," * 10**6 + b"{}]"), "1,000,000 objects", id="wide"
        ),
        pytest.param(lambda: gzip.compress(bytes(257 << 20), 1), "unpacks to more", id="bomb"),
    ],
)
def test_a_damaged_result_file_is_refused_with_the_reason(old, tmp_path, content, reason):
    damaged = tmp_path / "damaged.json"
    damaged.write_bytes(content())
    for command in (["compare", old], ["report", "-f"]):
        refusal = relayout(*command, damaged, status=2)
        assert str(damaged) in refusal.stderr
        assert reason in refusal.stderr
        assert refusal.stdout == ""


def test_a_brief_report_ends_with_its_first_section():
    golden = ROOT / "tests/results/golden/every-suite.json"
    whole, brief = (relayout("report", "-f", golden, *flag).stdout for flag in ([], ["--brief"]))
    assert whole.startswith(brief)
    assert whole.count("▌") > brief.count("▌") == 1


def test_csv_has_a_row_for_each_round():
    text = relayout("report", "-f", "-", "-o", "csv", stdin=result(92.22, name='=a,"b"')).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["outputTokensPerSecond"] for row in rows] == ["92.22"] * 3
    assert (rows[0]["case"], rows[0]["ttftP95Ms"]) == ('\'=a,"b"', "")


# The names in the first plot that touch another name or a point, or leave the figure.
COLLISIONS = """() => [...document.querySelectorAll("#s0 .name")].filter(name => {
  const a = name.getBoundingClientRect(), frame = name.closest("figure").getBoundingClientRect();
  const touches = b =>
    a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top < a.bottom - 2;
  const others = [...document.querySelectorAll("#s0 .name, #s0 .marker")];
  return a.left < frame.left || a.right > frame.right ||
    others.some(other => other !== name && touches(other.getBoundingClientRect()));
}).map(name => name.textContent)"""


def read_in_chromium(path):
    """Returns the page's text and its charts' titles, having checked it in every setting."""
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "install Debian's chromium"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.context.set_offline(True)
        requests, complaints, backgrounds = [], [], {}
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.as_uri())
        for width, scheme in [(1280, "light"), (1280, "dark"), (360, "light"), (360, "dark")]:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(COLLISIONS) == []
            backgrounds[scheme] = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert backgrounds["light"] != backgrounds["dark"]
        assert page.locator("script, img").count() == 0
        assert (requests, complaints) == ([path.as_uri()], [])
        return page.inner_text("main"), page.locator("figcaption").all_inner_texts()


@pytest.mark.long
def test_markup_in_a_result_stays_text_in_a_browser(tmp_path):
    hostile = result(1, name=MARKUP, warnings=[MARKUP], provenance={"candidate": MARKUP})
    page = tmp_path / "report.html"
    page.write_text(relayout("report", "-f", "-", "-o", "html", stdin=hostile).stdout)
    assert MARKUP in read_in_chromium(page)[0]


@pytest.mark.long
def test_the_names_of_a_crowded_plot_stay_apart(tmp_path):
    names = ["baseline", "tp4", "tp4-dspark", "tp2-dspark", "tp2-ngram-fp8", "tp1"]
    layouts = [
        {"name": name, "passed": True, "outputTokensPerSecond": 2000 + 90 * i, "ttftP95Ms": 500 - i}
        for i, name in enumerate(names)
    ]
    saved = json.loads(relayout("report", "-f", "-", "-o", "json", stdin=result(1)).stdout)
    saved["decision"] = {"outcome": "Inconclusive", "layouts": layouts}
    page = tmp_path / "report.html"
    page.write_text(relayout("report", "-f", "-", "-o", "html", stdin=json.dumps(saved)).stdout)
    plot = page.read_text().split("against latency", 1)[1].split("</figure>")[0]
    beside_points = re.findall(r'class="name"[^>]*>([^<]+)', plot)
    in_legend = re.findall(r"<li[^>]*>([^<]+)", plot)
    assert len(beside_points) >= 2
    assert sorted(beside_points + in_legend) == sorted(names)
    assert "against latency" in read_in_chromium(page)[1][0]


@pytest.mark.long
def test_the_report_of_the_demo(kube, serve, exporter, tmp_path):
    demo = yaml.safe_load((ROOT / "manifests/demo.yaml").read_text())
    demo = merged(demo, {"spec": {"gpus": {"resourceName": None}, "sweep": {"soak": "20s"}}})
    demo["spec"]["sweep"]["suites"][0]["chat"].update(window="8s")
    assert serve(demo).outcome() == ("Completed", "CandidatePromoted")

    def save(name, *arguments):
        (tmp_path / name).write_text(kube.relayout("report", "demo", *arguments).stdout)
        return tmp_path / name

    page = save("demo.html", "-o", "html")
    text, charts = read_in_chromium(page)
    for words in ("tp2-dspark is promoted", "simulated", "gain belongs to", "Soak", "Provenance"):
        assert words in text
    for title in ("Output tokens", "against latency", "context size", "memory", "power"):
        assert any(title in chart for chart in charts), title

    short = kube.relayout("report", "demo").stdout
    assert len(short.splitlines()) <= 60
    assert "Layout Shape Tok/s Change Answer p95 Users Cost Fidelity Gates Result" in " ".join(
        short.split()
    )
    assert "tp2-dspark saves" in short

    saved = save("demo.json", "-o", "json")
    assert "tp2-dspark is promoted" in relayout("report", "-f", saved).stdout

    sides = [save(n, "--sweep=1", "--candidate", n, "-o", "json") for n in ("baseline", "tp4")]
    cases = json.loads(relayout("compare", *sides, "-o", "json").stdout)["cases"]
    verdicts = {case["suite"]: case["verdict"] for case in cases}
    assert verdicts == {"chat": "Better", "fidelity": "Same", "capacity": "Better"}
