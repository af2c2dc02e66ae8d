"""The code in the docs runs and prints what they show, and the reference matches the source."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path
from typing import Any

import pytest
from matplotlib import image, pyplot

import featimp

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\s*```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
QUICKSTART, STUDY = ROOT / "examples/quickstart.py", ROOT / "examples/five_features.py"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def read(page):
    return page.read_text(encoding="utf-8")


def run_example(*command):
    run = subprocess.run([sys.executable, *command], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return run


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(read(page))], ids=lambda page: page.name
)
def test_python_blocks_run_and_print_what_is_shown(page, capsys):
    """A text block straight after a Python block is its output, with `...` for lines left out."""
    text, namespace = read(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback point at the line of the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        exec(compile(source, page, "exec"), namespace)
        printed = capsys.readouterr().out
        if shown := OUTPUT.match(text, block.end()):
            is_true = doctest.OutputChecker().check_output(shown[1], printed, doctest.ELLIPSIS)
            assert is_true, f"{page.name} shows\n{shown[1]}\nbut its code prints\n{printed}"


def test_first_steps_quotes_only_numbers_from_its_output():
    text = read(ROOT / "docs/first-steps.md")
    outputs = [OUTPUT.match(text, block.end()) for block in BLOCK.finditer(text)]
    shown = "".join(output[1] for output in outputs if output)
    quoted = re.findall(r"\d\.\d+", OUTPUT.sub("", BLOCK.sub("", text)))
    assert quoted
    assert [number for number in quoted if number not in shown] == []


@pytest.mark.parametrize(("module", "page"), [(featimp, "api.md"), (featimp.kernels, "kernels.md")])
def test_the_reference_has_every_name_and_the_real_signatures(module, page):
    text = " ".join(read(ROOT / "docs" / page).replace('"', "'").split())
    for name in module.__all__:
        assert name in text
        if inspect.isfunction(found := getattr(module, name)) or f" {name}(" in text:
            parameters = inspect.signature(found).parameters.values()
            bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
            assert f"{name}{bare}" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", read(page)):
        assert (page.parent / file).exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", read(page.parent / file), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "example",
    sorted(set(ROOT.glob("examples/*.py")) - {QUICKSTART, STUDY}),
    ids=lambda example: example.name,
)
def test_other_examples_run(example):
    assert run_example(example).stdout


def test_quickstart_prints_three_rankings_and_saves_the_figure():
    run = run_example(QUICKSTART, "figure.png", "report.html")
    rankings = re.findall(r"feature\n.*  (.+)\n.*  (.+)\n", run.stdout)
    assert [set(best) for best in rankings] == [{"body mass index", "triglycerides"}] * 3
    assert run.stderr == ""
    assert "body mass index" in read(Path("report.html"))
    assert image.imread("figure.png").std() > 0


def test_the_notebook_reaches_the_known_answers():
    _, found = runpy.run_path(str(STUDY))["app"].run()
    expected = {
        "forest": [0.0890, 0.0676, 0.3305, 0.0044, 0.0037],
        "logistic regression": [0.0125, 0.2898, 0.0244, 0.0040, 0.0051],
    }
    for model, means in expected.items():
        assert found["shuffled"][model].importances_mean == pytest.approx(means, abs=1e-4)
    assert found["largest_gap"] < 1e-9
    assert found["conditional"]["redundant"].mean < expected["forest"][2] / 2


PUBLIC = [
    found
    for module in (featimp, featimp.kernels)
    for found in map(vars(module).get, module.__all__)
    if callable(found) and not (inspect.isclass(found) and issubclass(found, Exception))
]


@pytest.mark.parametrize("found", PUBLIC, ids=lambda found: found.__name__)
def test_docstrings_list_every_parameter_and_have_an_example_that_runs(found):
    text = inspect.getdoc(found)
    listed = re.findall(r"\w+", " ".join(re.findall(r"^([\w, *]+?) :", text, re.MULTILINE)))
    assert set(inspect.signature(found).parameters) <= set(listed)
    assert inspect.signature(found).return_annotation is not Any
    example = doctest.DocTestParser().get_doctest(text, {}, found.__name__, None, None)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_version_is_that_of_the_package():
    assert featimp.__version__ == tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["version"]
