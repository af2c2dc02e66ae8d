import json
import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

import featimp

NAME, LEVEL, LABEL = (
    f"<script>document.title='{word}'</script>" for word in ("name", "level", "label")
)
TITLE = "</title><img src=x>{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 3)), columns=[NAME, "b x c", "noise"])
    X = X.assign(
        kind=rng.choice([LEVEL, "plain"], 1200), near=X["b x c"] + 0.2 * rng.normal(size=1200)
    )
    by = rng.choice([LABEL, "other"], 1200)
    y = X[NAME] * (1 + (X.kind == LEVEL)) + X["b x c"] * (1 + (by == LABEL)) + rng.normal(size=1200)
    model = featimp.RandomForestRegressor(30, min_samples_leaf=5, random_state=0).fit(
        X[:600], y[:600]
    )
    return featimp.report(model, X[600:], y[600:], by=by[600:], title=TITLE, random_state=0)


def test_the_page_has_every_section_in_plain_words(found):
    text, ranked = Page(found.to_html()).text, found.importances
    rise = 100 * ranked[NAME].mean / (1 - ranked.baseline_score)
    assert f"depends most on {NAME}: the error rises by {rise:.0f}% without this column" in text
    assert f"Highest for {LEVEL}" in text or f"lowest for {LEVEL}" in text
    assert re.search(r"Rises from -[\d.]+ to [\d.]+\.", text)
    assert f"{NAME} and kind" in text
    assert "b x c and near" in text
    assert "The need for b x c" in text
    assert "r2" not in text and found.suspect is None


def test_users_text_stays_text_and_nothing_is_loaded(found):
    page = Page(found.to_html())
    assert all(each in page.text for each in (NAME, LEVEL, LABEL, TITLE))
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}
    assert Page(found._repr_html_()).tags == {"iframe"}


def test_it_is_saved_whole(found, tmp_path):
    pickle.loads(pickle.dumps(found)).save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == found.to_html()
    assert (
        json.loads(found.to_json())["importances"]["mean"]
        == found.importances.importances_mean.tolist()
    )


def test_a_leak_is_pointed_out_even_where_the_model_is_perfect():
    X = np.random.default_rng(0).normal(size=(200, 4))
    y = X[:, 2] > 0
    X[:, 2] = y
    for model in (featimp.DecisionTreeClassifier(), LinearSVC()):
        made = featimp.report(model.fit(X, y), X, y)
        assert made.suspect == "x2"
        assert "Check x2 before you trust this model" in Page(made.to_html()).text


@pytest.mark.parametrize("n_columns", [1, 3])
def test_a_model_that_needs_nothing(n_columns):
    X, y = np.ones((40, n_columns)), np.arange(40.0)
    made = featimp.report(LinearRegression().fit(X, y), X, y, by=[None] + [1] * 39)
    assert "no single column" in Page(made.to_html()).text


@pytest.mark.slow
def test_in_a_browser_as_wide_as_a_phone(found, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    found.save(tmp_path / "page.html")
    (tmp_path / "phone.html").write_text(
        """<iframe src="page.html" width="360" onload="const page = this.contentDocument;
        const root = page.documentElement;
        document.body.dataset.seen = encodeURIComponent(JSON.stringify(
            [page.title, page.body.innerText, root.scrollWidth - root.clientWidth]))"></iframe>"""
    )
    options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    command = [browser, *options, f"--user-data-dir={tmp_path}", (tmp_path / "phone.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    title, text, overflow = json.loads(unquote(re.search(r'data-seen="(.*?)"', dom)[1]))
    assert title == TITLE and all(each in text for each in (NAME, LEVEL, LABEL))
    assert overflow == 0
