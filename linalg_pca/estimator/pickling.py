"""An estimator's state with the components in it once, though it lives with two copies."""

from dataclasses import replace

import numpy as np

from linalg_pca.estimator.attributes import Attributes
from linalg_pca.estimator.changed import fitted_signs
from linalg_pca.estimator.model import Model


def packed(state: Attributes) -> Attributes:
    """Return the state with signs in place of `components_`, or else without the fit's axes."""
    if "_model" not in state:
        return state
    state = dict(state)
    fit = state["_model"].fit
    components = state.get("components_")
    signs = fitted_signs(fit, components) if type(components) is np.ndarray else None
    if signs is not None:
        del state["components_"]
        state["_signs"] = signs

    n_used = 0 if signs is None else len(signs)
    has_whole_fit = n_used == fit.n_components
    if not has_whole_fit:
        whitened = fit._with_whitening(True)  # The divisors cannot be found without the axes.
        state["_model"] = Model(replace(whitened, axes=fit.axes[:, :n_used]))
    state["_history"] = state["_history"].for_pickle(has_whole_fit)
    return state


def unpacked(state: Attributes) -> Attributes:
    if "_signs" not in state:
        return state
    state = dict(state)
    signs = state.pop("_signs")
    state["components_"] = np.multiply(state["_model"].fit.axes.T, signs[:, None], order="C")
    return state
