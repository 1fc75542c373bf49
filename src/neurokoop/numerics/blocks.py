"""A real matrix as independent stretches and rotations, in a number that is fixed beforehand."""

import numpy as np

from .arrays import Complexes, Floats

_WORST_CONDITION = 1e6


def block_form(matrix: Floats, real: int) -> tuple[Floats, Complexes]:
    """A basis, and the eigenvalue of each of its ``real`` single vectors and then of each pair.

    On a pair ``(x, y)`` the matrix multiplies ``x + iy`` by its eigenvalue. Where the matrix has
    another number of real eigenvalues, the closest two are joined or the slowest turn is split,
    so the result is then only near to ``matrix``.
    """
    values, vectors = np.linalg.eig(matrix)
    singles = [(values[j].real, vectors[:, j].real) for j in np.flatnonzero(values.imag == 0)]
    pairs = [(values[j], _plane(vectors[:, j])) for j in np.flatnonzero(values.imag > 0)]
    singles.sort(key=lambda single: single[0])
    pairs.sort(key=lambda pair: -pair[0].imag)
    while len(singles) < real:
        plane, block = _restricted(matrix, pairs.pop()[1])
        stretches, axes = np.linalg.eigh((block + block.T) / 2)
        singles += list(zip(stretches, (plane @ axes).T, strict=True))
    while len(singles) > real:
        # Neighbours pair off from one end, unless some may be left single.
        at = int(np.diff([value for value, _ in singles]).argmin()) if real else 0
        plane = np.column_stack([singles.pop(at)[1], singles.pop(at)[1]])
        pairs.append(_nearest_rotation(*_restricted(matrix, plane)))
    basis = np.column_stack([vector for _, vector in singles + pairs])
    if np.linalg.cond(basis) > _WORST_CONDITION:
        # A defective matrix has no such basis: keep its eigenvalues, on orthogonal axes.
        basis = np.linalg.qr(basis)[0]
    return basis, np.array([value for value, _ in singles + pairs], complex)


def block_matrix(eigenvalues: Complexes, real: int) -> Floats:
    """The matrix in the basis of ``block_form``."""
    pairs = eigenvalues[real:]
    matrix = np.diag(np.append(eigenvalues[:real].real, np.repeat(pairs.real, 2)))
    first = np.arange(real, len(matrix), 2)
    matrix[first + 1, first], matrix[first, first + 1] = pairs.imag, -pairs.imag
    return matrix


def block_eigenvalues(matrix: Floats, real: int) -> Complexes:
    """The inverse of ``block_matrix``; for any other matrix, that of the nearest of its kind."""
    first, diagonal = np.arange(real, len(matrix), 2), matrix.diagonal()
    turns = matrix[first + 1, first] - matrix[first, first + 1]
    return np.append(diagonal[:real], (diagonal[first] + diagonal[first + 1] + 1j * turns) / 2)


def _plane(vector: Complexes) -> Floats:
    return np.column_stack([vector.real, -vector.imag])


def _restricted(matrix: Floats, plane: Floats) -> tuple[Floats, Floats]:
    plane = np.linalg.qr(plane)[0]
    return plane, plane.T @ matrix @ plane


def _nearest_rotation(plane: Floats, block: Floats) -> tuple[complex, Floats]:
    """A 2 x 2 matrix turns if its shear is weaker than its spin, so weaken the shear."""
    mean, spin = np.trace(block) / 2, (block - block.T) / 2
    shear = block - spin - mean * np.eye(2)
    if abs(spin[0, 1]) < 1e-9:
        return complex(mean), plane
    values, vectors = np.linalg.eig(spin + 0.7 * shear * abs(spin[0, 1]) / np.hypot(*shear[0]))
    return mean + values[values.imag.argmax()], plane @ _plane(vectors[:, values.imag.argmax()])
