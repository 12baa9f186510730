"""What a fitted model can do with its training rows."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, frozen, root_mean_square
from .._contents import Contents, FitOptions
from .._kernels import require_kernel
from .._large.digest import Digest
from .._large.iterative import MOST_ITERATIVE_SITES
from .._large.posterior import MOST_KEPT_ROWS, LowRankPosterior
from .._noise import Noise
from .._posterior import Posterior
from .._progress import progress_bar
from .._system import System
from .._tuning.tune import has_open_lengths
from .refutation import MAX_PREDICTION_Z_SCORE, NewRows
from .residuals import MAX_NOISE_FACTOR
from .rows import Rows
from .solvers import Tikhonov
from .varying_noise import levels_at


def plain_posterior(contents: Contents, action: str) -> Posterior | LowRankPosterior:
    """Return the posterior of a model that is its mean, or explain why `action` needs one."""
    posterior = contents.posterior
    if posterior is None:
        raise ValueError(f"{action} needs a fitted model, and this one was made by hand.")
    if contents.compression_errors is not None:
        raise ValueError(f"{action} needs the model from before compression. Use that one.")
    if contents.histories or contents.constraints or posterior.operator is not None:
        raise ValueError(
            f"{action} needs a Tikhonov fit without constraints or an operator. Use fit instead, "
            "with kernel=model.kernel."
        )
    return posterior


def _new_levels(contents: Contents, X: Array, given: Noise | None) -> Array:
    if given is None and contents.noise_models:
        return levels_at(contents.noise_models, X)
    noise = given or contents.noise
    if noise is None or (given is None and len(noise.levels) > 1):
        raise ValueError("The model has one noise level per row. Pass noise= for the new rows.")
    return np.broadcast_to(noise.levels, (len(X), contents.outputs))


def _joined_noise(old: Noise, rows: int, new: Noise, most_rows: float) -> Noise | None:
    """Return the noise of `rows` earlier rows and the new ones, unless it needs too many levels."""
    parts, kind = (old, new), old.kind
    if "rms_bound" in (old.kind, new.kind):
        if all(
            part.kind == "rms_bound" or (part.stated and not part.levels.any()) for part in parts
        ):
            counts = np.array([rows, len(new.levels)], dtype=float)
            sizes = np.array([part.levels[0] for part in parts]).T
            return Noise(frozen([[root_mean_square(pair, counts) for pair in sizes]]), "rms_bound")
        kind = "estimated"  # Neither assumption holds for all rows, so no proof may rest on it.
    if rows + len(new.levels) > most_rows:
        return None
    earlier = np.broadcast_to(old.levels, (rows, new.levels.shape[1]))
    return Noise(frozen(np.vstack([earlier, new.levels])), kind)


def _solved_again(contents: Contents, posterior: Posterior) -> Contents:
    if len(posterior.sites) > 2 * MOST_ITERATIVE_SITES:
        raise ValueError(
            f"add_runs would give this model {len(posterior.sites):,} centers, and the limit is "
            f"{2 * MOST_ITERATIVE_SITES:,}. Use fit on all rows, with kernel=model.kernel."
        )
    systems = map(posterior.factorize, range(contents.outputs))
    solutions = [system.solve(means) for system, means in systems]
    weights = np.transpose([solution.weights for solution in solutions])
    return replace(
        contents,
        centers=frozen(posterior.sites.points),
        weights=frozen(weights / contents.kernel._height(contents.dimension)),
        offsets=frozen([solution.offset for solution in solutions]),
        posterior=posterior,
    )


def _extend(
    contents: Contents, old: Posterior | LowRankPosterior, rows: NewRows, given: Noise | None
) -> Contents:
    """Return the model with the new rows, at the same kernel and ratio of noise to signal."""
    X, y, levels, noise = rows.X, rows.y, rows.levels, contents.noise
    # One RmsBound can stand for rows with different ridges.
    is_per_row = bool(given) or noise is None or len(noise.levels) > 1 or noise.kind == "rms_bound"
    if is_per_row and noise:
        new_noise = Noise(levels, (given or noise).kind)
        noise = _joined_noise(
            noise, old.rows, new_noise, MOST_KEPT_ROWS if old.is_large else np.inf
        )
    contents = replace(contents, noise=noise, kernel_was_given=False)
    height = contents.kernel._height(contents.dimension)
    if isinstance(old, LowRankPosterior):
        low_rank = old.with_rows(X, y, levels if is_per_row else None)
        weights, offsets = low_rank.center_weights() / height, low_rank.solutions[:, -1]
        return replace(
            contents,
            centers=low_rank.basis.centers,
            weights=frozen(weights),
            offsets=frozen(offsets),
            posterior=low_rank,
        )
    ridges = old.ridges_for(levels) if is_per_row else np.tile(old.ridges.min(axis=0), (len(X), 1))
    new = replace(
        old,
        X=frozen(np.vstack([old.X, X])),
        y=frozen(np.vstack([old.y, y])),
        ridges=frozen(np.vstack([old.ridges, ridges])),
    )
    if noise and noise.stated and not noise.levels.all() and len(noise.levels) in (1, len(new.y)):
        Rows(new.X, new.y, noise).require_consistent_exact_rows()
    if old.digest:
        return _solved_again(contents, replace(new, digest=old.digest + Digest.of(X, y)))

    solutions = []
    for k in range(contents.outputs):
        # New rows are appended even if they are replicates, so that the old factor stays valid.
        earlier, values = old.system(k)
        assert isinstance(earlier, System)
        points, ridge = (
            frozen(np.vstack([earlier.points, X])),
            np.append(earlier.ridge, ridges[:, k]),
        )
        system = System.factorize(old.kernel, points, ridge, old.offset, earlier=earlier)
        new.factored[k] = system, np.append(values, y[:, k])
        solutions.append(system.solve(new.factored[k][1]))
    weights = np.transpose([solution.weights for solution in solutions])
    return replace(
        contents,
        centers=points,
        weights=frozen(weights / height),
        offsets=frozen([solution.offset for solution in solutions]),
        posterior=new,
    )


def _infer_options(contents: Contents, posterior: Posterior | LowRankPosterior) -> FitOptions:
    """Return the options of a model whose file does not record them."""
    kernel = require_kernel(contents.kernel) if contents.kernel_was_given else None
    alpha = float(posterior.alphas.min() * contents.kernel._height(contents.dimension))
    solver = Tikhonov("likelihood" if posterior.most_likely else alpha, offset=posterior.offset)
    return FitOptions(kernel, solver)


def _get_stored_rows(contents: Contents) -> Rows | None:
    """Return all rows of a model as `fit` takes them, or None if it does not store them all."""
    posterior, noise = contents.posterior, contents.noise
    stored = posterior.kept if isinstance(posterior, LowRankPosterior) else posterior
    if posterior is None or stored is None or noise is None or len(stored.y) < posterior.rows:
        return None
    noise = noise if noise.stated or len(noise.levels) > 1 else None
    return Rows(stored.X, stored.y, noise, contents.columns, contents.targets, contents.inputs)


def _is_refuted(rows: NewRows, updated: Contents, options: FitOptions) -> bool:
    is_tuned, solver = has_open_lengths(options.kernel), options.solver
    if is_tuned and rows.has_new_level_of_ignored_input():
        return True
    if solver._is_noise_targeted:
        is_estimated = updated.noise is not None and not updated.noise.stated
        return (
            rows.has_residuals_above_noise(updated)
            or rows.has_implausible_value()
            or (is_estimated and rows.has_signal_in_residuals(updated))
        )
    is_adjustable = is_tuned or isinstance(updated.posterior, LowRankPosterior)
    return is_adjustable and rows.has_residuals_above_noise(updated, MAX_NOISE_FACTOR)


def add_runs(contents: Contents, X: Array, y: Array, given: Noise | None) -> Contents:
    """Extend the model, or fit it again if the new rows refute it."""
    old = plain_posterior(contents, "add_runs")
    options = contents.fit_options or _infer_options(contents, old)
    contents = replace(contents, fit_options=options)
    rows = NewRows(contents, X, y, _new_levels(contents, X, given))
    updated = _extend(contents, old, rows, given)
    if not _is_refuted(rows, updated, options):
        return updated
    if stored := _get_stored_rows(updated):
        from .fit import fit_dataset

        with progress_bar() as report:
            refitted = fit_dataset(stored, options.kernel, options.solver, [], False, report)
        return replace(refitted, noise_models=contents.noise_models, kernel_was_given=False)
    if isinstance(old, LowRankPosterior) and rows.has_residuals_above_noise(updated):
        extended = _extend(contents, old.add_centers(X), rows, given)
        assert isinstance(extended.posterior, LowRankPosterior)
        # Coefficients far above their prior deviation would disturb the fit at the previous rows.
        coefficients = np.abs(extended.posterior.solutions[:, old.rank : -1])
        if (coefficients <= MAX_PREDICTION_Z_SCORE * old.amplitudes[:, None]).all():
            updated = extended
    if rows.has_residuals_above_noise(updated, MAX_NOISE_FACTOR):
        raise ValueError(
            f"The new rows refute the model, which leaves residuals of up to "
            f"{rows.compute_residuals(updated).max():.3g} at them. It does not store all of its "
            f"{old.rows:,} rows, so add_runs cannot fit it again. Call fit on all rows, or pass a "
            "larger noise= for the new ones."
        )
    return updated
