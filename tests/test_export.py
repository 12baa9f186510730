"""Compiles exported code, and compares it with the model."""

import itertools
import platform
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import koksma
from compiled import Compiled
from koksma._export import constants
from oracles import ROOT, gram, run_python, surface

STRICT = {
    ".c": "gcc -std=c99 -O1 -Wall -Wextra -Wshadow -pedantic -Werror",
    ".f90": "gfortran -std=f2008 -Wall -Wextra -pedantic -Werror -fcheck=bounds -finit-real=nan",
}
COMPILERS = {".c": "gcc", ".f90": "gfortran"}
both_languages = pytest.mark.parametrize("suffix", STRICT)

BOX = np.array([[10.0, 12.0], [-300.0, 100.0], [0.0, 1e-3]])
LENGTHS = np.array([0.9, 250.0, 7e-4])
WARPS = np.column_stack([BOX, [3.0, -11.0, 0.0]])
KERNELS = {
    "gaussian": koksma.Gaussian(LENGTHS),
    "narrow gaussian": koksma.Gaussian(LENGTHS / 10),
    "ignored axis": koksma.Matern(1.5, LENGTHS * [1, np.inf, 1]),
    "warped": koksma.Matern(2.5, LENGTHS, WARPS),
    "barely warped": koksma.Gaussian(LENGTHS, WARPS * [1, 1, 1e-12]),
    "matern 1/2": koksma.Matern(0.5, LENGTHS),
    "matern 0.3": koksma.Matern(0.3, LENGTHS),
    "product 1/2": koksma.ProductMatern(0.5, LENGTHS),
    "warped product 5/2": koksma.ProductMatern(2.5, LENGTHS, WARPS),
    "product 3.7": koksma.ProductMatern(3.7, LENGTHS),
    "product gaussian": koksma.ProductMatern(np.inf, LENGTHS),
    "bessel": koksma.Bessel(6, LENGTHS),
    "anchored": koksma.Anchored([0, 0.4, 1], [2, 0.5, 1], BOX),
    "sigmoids": koksma.Sigmoids(),
    "wide gaussians": koksma.WideGaussians(LENGTHS),
}


def in_box(rng, count, margin=0.0):
    return BOX[:, 0] + np.ptp(BOX, axis=1) * rng.uniform(-margin, 1 + margin, (count, 3))


def made_by_hand(kind, centers=50, outputs=1):
    rng = np.random.default_rng(0)
    shapes = {
        "sigmoids": rng.normal(size=(centers, 3)) * 5 / LENGTHS,
        "wide gaussians": rng.uniform(0.1, 2, centers),
    }
    weights, offsets = rng.normal(size=(centers, outputs)), rng.normal(size=outputs)
    points = in_box(rng, centers)
    return koksma.Model(KERNELS[kind], points, weights, offsets, shapes=shapes.get(kind))


def assert_agrees(code, model, X):
    """To 1e-10 of the response's range, or to the rounding of cancelling weights."""
    rounding = 10 * np.finfo(float).eps * np.abs(model._contents.native_weights).sum(axis=0)
    values, slopes = model.predict(X), model.gradient(X)
    tolerance = np.maximum(1e-10 * np.ptp(values, axis=0), rounding)
    assert np.all(np.abs(code.batch(X) - values) <= tolerance)
    assert np.all(np.abs(code.each_point(X) - values) <= tolerance)
    # Slopes are those errors over a length, and no length here is under a hundredth of its axis.
    per_length = np.multiply.outer(tolerance, 100 / np.ptp(X, axis=0)).reshape(slopes.shape[1:])
    assert np.all(np.abs(code.gradient(X) - slopes) <= per_length)
    assert code.misses() == 0


@both_languages
@pytest.mark.parametrize("kind", KERNELS)
def test_every_kind_of_model_matches_python(kind, suffix, tmp_path):
    model = made_by_hand(kind, outputs=1 + len(kind) % 2)
    code = Compiled(model, tmp_path / f"flow{suffix}", STRICT[suffix])
    assert_agrees(code, model, in_box(np.random.default_rng(1), 101, margin=0.5))
    if "warped" not in kind:  # At the kinks themselves.
        assert_agrees(code, model, model.centers)

    far = np.array([[1e300, -1e300, 1e300]]) if kind != "anchored" else np.array([[1e9, -1e9, 1]])
    if kind != "sigmoids":  # Their slopes times such inputs overflow.
        assert code.batch(far) == pytest.approx(model.predict(far), rel=1e-12)
        assert np.isfinite(code.gradient(far)).all()
    faulty = np.array([[11, np.nan, 0], [np.inf, 0, 0], [11, 0, 0]])
    for results in (code.batch(faulty), code.gradient(faulty)):
        assert np.isnan(results[:2]).all()
        assert np.isfinite(results[2]).all()
    assert code.batch(np.empty((0, 3))).size == 0


@both_languages
def test_the_field_case_matches_the_formula(suffix, sobol, tmp_path):
    X, y = sobol
    model = koksma.fit(X, y, kernel=koksma.Matern(2.5, [0.2, 3]), noise=0)
    code = Compiled(model, tmp_path / f"flow{suffix}", f"{COMPILERS[suffix]} -O3 -march=native")
    queries = np.random.default_rng(0).random((100, 2))
    expected = model.offset + gram(2.5, np.array([0.2, 3]), queries, model.centers) @ model.weights
    assert code.batch(queries) == pytest.approx(expected, rel=0, abs=1e-10 * np.ptp(y))
    assert np.isnan(code.batch([[0, np.nan], [np.inf, 0]])).all()


@both_languages
@pytest.mark.parametrize("flags", ["-O3 -march=native", "-Ofast -march=native"])
def test_cancelling_weights_survive_optimization(suffix, flags, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((150, 6))
    model = koksma.fit(X, surface(X) + X[:, 2:].sum(axis=1), noise=0, kernel=koksma.Gaussian(4))
    assert np.abs(model.weights).sum() > 1e6
    code = Compiled(model, tmp_path / f"flow{suffix}", f"{COMPILERS[suffix]} {flags}")
    queries = rng.random((100, 6))
    assert_agrees(code, model, queries)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(code.batch, [np.tile(queries, (100, 1))] * 8))
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/saved/*.npz")), ids=lambda path: path.stem)
def test_every_saved_model_exports(path, tmp_path):
    model = koksma.load(path)
    X = np.random.default_rng(0).random((50, model.centers.shape[1]))
    assert_agrees(Compiled(model, tmp_path / "flow.c", "gcc"), model, X)


@both_languages
@pytest.mark.parametrize("clip", [(-1.0, 0.5), (0.0, np.inf)])
def test_clipped_values_have_no_slope(suffix, clip, tmp_path):
    model = koksma.Model._of(replace(made_by_hand("gaussian", outputs=2)._contents, clip=clip))
    X = in_box(np.random.default_rng(1), 100, margin=0.5)
    assert 0 < np.isin(model.predict(X), clip).mean() < 1
    code = Compiled(model, tmp_path / f"flow{suffix}", STRICT[suffix])
    assert_agrees(code, model, X)
    assert np.isnan(code.batch([[np.nan, 0, 0]])).all()


@both_languages
@pytest.mark.parametrize(("n", "d", "k"), [(0, 3, 2), (1, 1, 1), (3, 1100, 1), (30, 9, 70)])
def test_odd_sizes(suffix, n, d, k, tmp_path):
    rng = np.random.default_rng(0)
    model = koksma.Model(koksma.Gaussian(d**0.5), rng.random((n, d)), rng.random((n, k)), 4.2)
    code = Compiled(model, tmp_path / f"flow{suffix}", STRICT[suffix])
    assert_agrees(code, model, rng.random((20, d)))


@both_languages
def test_a_product_over_many_axes_neither_overflows_nor_vanishes(suffix, tmp_path):
    rng = np.random.default_rng(0)
    model = koksma.Model(koksma.ProductMatern(2.5, 3), rng.random((5, 100)), rng.random(5))
    code = Compiled(model, tmp_path / f"flow{suffix}", STRICT[suffix])
    assert_agrees(code, model, rng.random((20, 100)))
    assert code.batch(np.full((1, 100), 1e9)) == 0


@pytest.mark.parametrize(
    "flags",
    [
        "-fdefault-real-8",
        "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8",
        "-fdefault-real-16 -finteger-4-integer-8",
        "-freal-4-real-8",
    ],
)
@pytest.mark.parametrize("kind", ["warped", "product 3.7", "anchored", "sigmoids"])
def test_fortran_does_not_depend_on_default_kinds(kind, flags, tmp_path):
    model = made_by_hand(kind)
    code = Compiled(model, tmp_path / "flow.f90", f"gfortran {flags}")
    assert_agrees(code, model, in_box(np.random.default_rng(1), 20, margin=0.5))


@pytest.mark.parametrize("flag", ["-freal-8-real-4", "-freal-8-real-16"])
def test_fortran_does_not_compile_if_real64_is_redefined(flag, tmp_path):
    made_by_hand("gaussian").export(tmp_path / "flow.f90")
    command = ["gfortran", "-fsyntax-only", flag, "flow.f90"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode
    assert "storage_size" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="tests the macros of x86-64")
@pytest.mark.parametrize(
    ("is_gnu", "has_avx", "has_sse2"), list(itertools.product([False, True], repeat=3))
)
def test_c_matches_python_for_every_combination_of_macros(is_gnu, has_avx, has_sse2, tmp_path):
    if has_avx and koksma._native.available_levels() == ["baseline"]:
        pytest.skip("needs AVX")
    flags = " -mavx" * has_avx + " -U__SSE2__" * (not has_sse2)
    if not is_gnu:  # glibc's headers need __GNUC__ under GCC, so these replace them.
        headers = {
            "math.h": "double copysign(double, double), fabs(double), log1p(double), sqrt(double);",
            "string.h": "void *memcpy(void *, const void *, size_t);",
            "stdlib.h": "void *malloc(size_t), free(void *);",
        }
        for name, text in headers.items():
            (tmp_path / name).write_text(text + "\n")
        flags += " -U__GNUC__ -I."
    model = made_by_hand("warped")
    code = Compiled(model, tmp_path / "flow.c", STRICT[".c"] + flags)
    assert_agrees(code, model, in_box(np.random.default_rng(1), 20, margin=0.5))


@pytest.mark.parametrize(
    "command", ["gcc -std=c99", "gcc -std=gnu2x -D_GNU_SOURCE -march=native", "g++ -march=native"]
)
def test_every_identifier_of_the_included_headers_is_refused_as_a_name(command, tmp_path):
    """Predefined macros count too."""
    model = made_by_hand("warped")
    model.export(tmp_path / "flow.c")
    header = (tmp_path / "flow.c").read_text().partition("#ifdef __cplusplus")[0]
    arguments = [*command.split(), "-E", "-P", "-dN", "-xc++" if "++" in command else "-xc", "-"]
    text = subprocess.run(
        arguments, input=header, capture_output=True, text=True, check=True
    ).stdout
    text = re.sub(r'#\w+|"[^"]*"', "", text)
    identifiers = set(re.findall(r"\b[A-Za-z]\w*", text)) - {"flow_libc"}
    assert {"size_t", "NULL"} <= identifiers
    for identifier in identifiers:
        with pytest.raises(ValueError, match="already uses"):
            model.export(tmp_path / "flow.c", name=identifier)


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_names_of_posix_types_and_macros_compile(compiler, tmp_path):
    stems = ["fd_set", "u_int", "u_char", "timeval", "BYTE_ORDER", "htobe16", "WNOHANG", "INT8_C"]
    for stem in stems:
        assert made_by_hand("warped", centers=2).export(tmp_path / f"{stem}.c") == stem
    command = [compiler, "-march=native", "-fsyntax-only", "-Wall", "-Werror"]
    subprocess.run([*command, *(f"{stem}.c" for stem in stems)], cwd=tmp_path, check=True)


def test_the_check_notices_a_changed_number(tmp_path):
    model = made_by_hand("gaussian")
    model.export(tmp_path / "flow.c")
    weight = float(model.weights[7])
    text = (tmp_path / "flow.c").read_text().replace(repr(weight), repr(weight + 1e-6))
    (tmp_path / "flow.c").write_text(text + "int main(void) { return flow_check(); }\n")
    subprocess.run(["gcc", "flow.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode > 0


def test_two_models_share_a_cpp_file(tmp_path):
    for name in ("lift", "drag"):
        made_by_hand("warped").export(tmp_path / f"{name}.c")
    (tmp_path / "main.cpp").write_text(
        '#include "lift.c"\n#include "drag.c"\nint main() { return lift_check() + drag_check(); }\n'
    )
    subprocess.run(["g++", "-Wall", "-Werror", "main.cpp"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_fortran_runs_with_floating_point_traps(tmp_path):
    names = [made_by_hand(kind).export(tmp_path / f"m{i}.f90") for i, kind in
             enumerate(["warped", "matern 1/2", "wide gaussians", "sigmoids"])]  # fmt: skip
    lines = [*(f"use {n}_model" for n in names), *(f"if ({n}_check() > 0) stop 1" for n in names)]
    (tmp_path / "main.f90").write_text("\n".join([*lines, "end\n"]))
    files = [f"{name}.f90" for name in [*names, "main"]]
    subprocess.run(
        ["gfortran", "-ffpe-trap=invalid,zero,overflow", *files], cwd=tmp_path, check=True
    )
    subprocess.run([tmp_path / "a.out"], check=True)


@both_languages
def test_names_stay_text(suffix, tmp_path):
    columns = ["*/ #error /*", "a\n#error\r\nend module??/", "µ\u2028\0/*/" + "long" * 99 + "\\"]
    by_hand = made_by_hand("gaussian")
    contents = replace(by_hand._contents, columns=tuple(columns), targets=("flow, m/s \\",))
    model, path = koksma.Model._of(contents), tmp_path / f"2 é*(x);\n!{suffix}"
    assert model.export(path) == "f_2_e_x"
    text = path.read_text("ascii")
    assert '"flow, m/s \\\\"' in text
    by_hand.export(tmp_path / f"plain{suffix}", name="f_2_e_x")

    def code_of(path):
        flags = ["-E", "-P", "-std=c99"] if suffix == ".c" else ["-E", "-P", "-cpp"]
        result = subprocess.run([COMPILERS[suffix], *flags, path], capture_output=True, check=True)
        assert not result.stderr
        return re.sub(rb"(?m)^!.*\n", b"", result.stdout)

    assert code_of(path.rename(tmp_path / f"named{suffix}")) == code_of(tmp_path / f"plain{suffix}")
    assert suffix == ".c" or max(map(len, text.splitlines())) <= 132


@both_languages
def test_no_word_of_the_code_is_a_harmful_name(suffix, tmp_path):
    """Each identifier that the code uses itself is tried as the file's name."""
    model, vocabulary = made_by_hand("warped", centers=2), set()
    for kind in ("warped", "anchored", "sigmoids", "product 3.7"):
        made_by_hand(kind, centers=2).export(tmp_path / f"Q{suffix}")
        code = re.sub(r"(?s:/\*.*?\*/)|!.*", "", (tmp_path / f"Q{suffix}").read_text())
        vocabulary |= set(re.findall(r"\b[a-z]\w*", code))
    stems = sorted(vocabulary | {"main", "sin", "y1", "pipe", "class", "NAN", "w" * 99, "模型"})
    texts = {}
    for stem in stems:
        name = model.export(tmp_path / f"{stem}{suffix}")
        texts[name.lower()] = (tmp_path / f"{stem}{suffix}").read_text()
    (tmp_path / f"all{suffix}").write_text("".join(texts.values()))
    command = [COMPILERS[suffix], "-fsyntax-only", "-Werror", f"all{suffix}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert {"pipe_fit", "sin_fit", "main_fit", "surrogate", "total"} <= set(texts)


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("flow.txt", {}, "does not tell the language"),
        ("flow.c", {"language": "rust"}, "Pass 'c' or 'fortran'"),
        ("flow.c", {"name": "f(); //"}, "letters, digits"),
        ("flow.c", {"name": "flow\n"}, "letters, digits"),
        ("flow.f90", {"name": "exp"}, "already uses"),
    ],
)
def test_bad_options_leave_the_old_file(model, file, options, message, tmp_path):
    (tmp_path / file).write_text("old")
    with pytest.raises(ValueError, match=message):
        model.export(tmp_path / file, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(tmp_path):
    code = """
import resource, sys, numpy as np, koksma
model = koksma.Model(koksma.Gaussian(1), np.arange(999), np.ones(999))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    model.export(sys.argv[1])
except OSError as error:
    print(error.filename)
"""
    (tmp_path / "flow.c").write_text("old")
    assert run_python(code, tmp_path / "flow.c") == str(tmp_path / "flow.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_read_only_file_is_not_replaced(model, tmp_path, monkeypatch):
    (tmp_path / "flow.c").write_text("old")
    monkeypatch.setattr("os.access", lambda *_: False)  # Root may write to anything.
    with pytest.raises(PermissionError, match=r"flow\.c"):
        model.export(tmp_path / "flow.c")
    assert (tmp_path / "flow.c").read_text() == "old"


def test_the_language_and_name_can_be_given(model, tmp_path):
    assert model.export(tmp_path / "out", language="Fortran", name="Cd") == "Cd"
    assert "module Cd_model" in (tmp_path / "out").read_text()
    with pytest.raises(FileNotFoundError, match="nowhere"):
        model.export(tmp_path / "nowhere" / "flow.c")


def test_a_model_past_the_limits_is_refused(model, tmp_path, monkeypatch):
    wide = koksma.Model(koksma.Gaussian(1), np.zeros((1, 10_001)), [1])
    with pytest.raises(ValueError, match="10,000 inputs"):
        wide.export(tmp_path / "flow.c")
    monkeypatch.setattr(constants, "MOST_NUMBERS", 100)
    with pytest.raises(ValueError, match="Compress it"):
        model.export(tmp_path / "flow.c")
    assert not list(tmp_path.iterdir())
