"""The build's rule that folders use each other in one direction, on a project of two folders."""

import pytest

from harness import ROOT, run

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(two LANGUAGES CXX)
include("{ROOT}/cmake/Folders.cmake")
relayout_folder(low)
relayout_folder(high USES low)
"""
# No source in low/ includes low/inline.h, so editing it recompiles nothing there.
FILES = {
    "CMakeLists.txt": PROJECT,
    "low/low.cpp": "#include <stddef.h>\n",
    "low/inline.h": "",
    "high/high.h": "",
    "high/high.cpp": '#include "high/high.h"\n#include "low/inline.h"\n',
}


@pytest.fixture
def built(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = ["-GNinja", "-DCMAKE_CXX_COMPILER=clang++-19", "-DCMAKE_CXX_COMPILER_FORCED=ON"]
    run("cmake", *options, "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("low/low.cpp", '#include "high/high.h"'),
        ("low/inline.h", '#include "high/high.h"'),
        ("low/new.h", '#include "high/high.h"'),
        ("low/low.cpp", "#include <high/high.h>"),
        ("low/low.cpp", '#  include "high/high.h"'),
        ("low/low.cpp", '#include "../high/high.h"'),
        ("low/low.cpp", '#include "low/../high/high.h"'),
    ],
)
def test_an_include_that_points_the_wrong_way_fails_every_build_until_it_goes(built, name, line):
    (built / name).write_text(line + "\n")
    for _ in range(2):
        refusal = run("cmake", "--build", "build", cwd=built, status=1).stdout
        assert f"{name} includes" in refusal
    (built / name).write_text("")
    run("cmake", "--build", "build", cwd=built)
