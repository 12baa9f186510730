"""Seeded damage to files."""

import copy
import io
import json
import zipfile

import numpy as np

ODD_VALUES = [
    *(None, True, False, "", "x", [], {}, [[]], [1], [1, 2, 3], {"name": "Gaussian"}),
    *(0, -1, 1, 3, 0.5, 1e-320, 1e-300, 1e-30, 1e30, 1e300, 1.7e308, -1e300, 2**40, 10**400),
    *(np.nan, np.inf, -np.inf, "Matern", "Anchored", "Sigmoids", "rms_bound"),
]
ODD_NUMBERS = [0, -1, 1e-320, 1e-300, 1e30, 1e150, 1e300, -1e300, 1.7e308, np.nan, np.inf]


def pick(options, rng):
    return options[rng.integers(len(options))]


def truncate(data, rng):
    return data[: rng.integers(len(data))]


def flip_bytes(data, rng):
    damaged = np.frombuffer(data, np.uint8).copy()
    places = rng.integers(len(data), size=rng.integers(1, 4))
    damaged[places] ^= (1 << rng.integers(8, size=len(places))).astype(np.uint8)
    return damaged.tobytes()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    """The checksums are right, so that the damage reaches the checks behind them."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npy_start(shape, dtype="<f8"):
    file = io.BytesIO()
    description = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, description)
    return file.getvalue()


def _alter_somewhere(tree, rng):
    """Replace or remove one entry of nested lists and dicts."""
    key = pick(list(tree) if isinstance(tree, dict) else range(len(tree)), rng)
    if isinstance(tree[key], dict | list) and tree[key] and rng.random() < 0.85:
        _alter_somewhere(tree[key], rng)
    elif rng.random() < 0.1:
        del tree[key]
    else:
        tree[key] = copy.deepcopy(pick(ODD_VALUES, rng))


def alter_header(data, rng):
    members = members_of(data)
    header = json.loads(np.load(io.BytesIO(members["header.npy"])).tobytes())
    _alter_somewhere(header, rng)
    return zipped(members | {"header.npy": npy(np.frombuffer(json.dumps(header).encode(), "u1"))})


def _alter_array(data, rng, change):
    members = members_of(data)
    name = pick([name for name in members if name != "header.npy"], rng)
    return zipped(members | {name: change(np.load(io.BytesIO(members[name])))})


def alter_shape(data, rng):
    changes = [
        lambda a: a[:0],
        lambda a: a[..., :0],
        lambda a: a[1:],
        lambda a: a[..., 1:],
        lambda a: a[None],
        lambda a: a.T,
        lambda a: np.concatenate([a, a]),
        lambda a: np.concatenate([a, a], axis=-1),
        lambda a: a.astype(pick([">f8", "f4", "g", "c16", "U3", "?"], rng)),
        np.ravel,
        np.sum,
    ]
    return _alter_array(data, rng, lambda array: npy(pick(changes, rng)(array)))


def alter_numbers(data, rng):
    def change(array):
        if array.size:
            where = pick([slice(None), rng.integers(array.size)], rng)
            array.flat[where] = pick(ODD_NUMBERS, rng)
        return npy(array)

    return _alter_array(data, rng, change)


def declare_a_huge_array(data, rng):
    def change(array):
        shape = list(array.shape)
        shape[rng.integers(array.ndim)] = pick([-1, 2**24, 2**28, 2**40, 2**63, 10**30], rng)
        return npy_start(tuple(shape)) + array.tobytes()

    return _alter_array(data, rng, change)


def declare_a_huge_member(data, rng):
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        member, size = pick(archive.infolist(), rng), pick([2**28, 2**31, 2**40], rng)
        for field in pick([["file_size"], ["compress_size"], ["file_size", "compress_size"]], rng):
            setattr(member, field, size)
        archive.comment = b"Rewrite the directory."
    return file.getvalue()


def drop_a_member(data, rng):
    members = members_of(data)
    del members[pick(list(members), rng)]
    return zipped(members)


ACCIDENTS = [truncate, flip_bytes]
EDITS = [
    alter_header,
    alter_shape,
    alter_numbers,
    declare_a_huge_array,
    declare_a_huge_member,
    drop_a_member,
]


def expanding_file(data, name, method, declared_size=None):
    """Return a small file in which the member `name` is 32 MB of zeros."""
    members = members_of(data) | {name: npy_start((2**21, 2)) + bytes(2**25)}
    file = io.BytesIO(zipped(members, method))
    if declared_size:
        with zipfile.ZipFile(file, "a") as archive:
            archive.getinfo(name).file_size = declared_size
            archive.comment = b"Rewrite the directory."
    return file.getvalue()
