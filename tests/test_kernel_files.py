"""The kernels are included into one module, so only their headers say what each may touch."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "src" / "_core"
FILES = re.findall(r'include "(.*)"', (ROOT / "_core.pyx").read_text())
TOP_LEVEL = re.compile(
    r"^(?:cp?def|ctypedef|def) [^=(:\n]*?(\w+)(?: =|\(|:$)|^    ctypedef \w+ (\w+)", re.MULTILINE
)


def code_of(name):
    return re.sub(r'(?s:""".*?""")|#.*|"[^"\n]*"', "", (ROOT / name).read_text())


def defined_in(name):
    code = code_of(name)
    names = {first or second for first, second in TOP_LEVEL.findall(code)}
    for body in re.findall(r"^cp?def enum.*\n((?:    .*\n)+)", code, re.MULTILINE):
        names.update(re.findall(r"^    (\w+)", body, re.MULTILINE))
    return names - {"enum"}


def used_by(name):
    """The files whose classes, functions or constants it names."""
    code = code_of(name)
    words = set(re.findall(r"(?<![.\w])(?:[a-z]\w*(?=[(\[])|[A-Z]\w*|\w+_void|vector_level)", code))
    return [other for other in FILES if other != name and words & defined_in(other)]


@pytest.mark.parametrize("name", FILES)
def test_each_file_names_the_files_that_it_uses(name):
    header = re.search(r"^# Uses (.*(?:\n#   .*)*)", (ROOT / name).read_text(), re.MULTILINE)
    named = re.findall(r"[\w/]+", header[1]) if header else []
    assert named == [other.removesuffix(".pyx") for other in used_by(name)]


def test_shared_structs_are_in_pxd_files():
    for name in FILES:
        for struct in re.findall(r"^cdef (?:struct|union) (\w+)", code_of(name), re.MULTILINE):
            users = [other for other in FILES if re.search(rf"\b{struct}\b", code_of(other))]
            assert users == [name]
