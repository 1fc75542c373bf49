"""Every estimator, by the name that the command line and model files know it by."""

from collections.abc import Mapping, Sequence
from typing import Any

from .deep.estimators import Autoencoder, KoopmanAutoencoder, NeuralFlow
from .models.estimator import Estimator
from .models.linear.dmd import DMD
from .models.linear.edmd import EDMD
from .models.linear.hankel import HAVOK, HankelDMD
from .models.linear.mori_zwanzig import MoriZwanzig
from .models.linear.nlsa import NLSA
from .models.linear.var import VAR
from .models.pca import PCA

_KINDS: tuple[type[Estimator], ...] = (
    DMD,
    VAR,
    MoriZwanzig,
    HankelDMD,
    HAVOK,
    EDMD,
    NLSA,
    KoopmanAutoencoder,
    NeuralFlow,
    Autoencoder,
    PCA,
)
ESTIMATORS = {kind.name: kind for kind in _KINDS}


def estimator_kind(name: str) -> type[Estimator]:
    try:
        return ESTIMATORS[name.lower().replace("_", "-")]
    except KeyError:
        raise ValueError(
            f"there is no model {name!r}; choose from {', '.join(ESTIMATORS)}"
        ) from None


def estimators_sharing(
    settings: Mapping[str, Any],
    names: Sequence[str],
    defaults: Mapping[str, Mapping[str, Any]] = {},
) -> dict[str, Estimator]:
    """The named estimators, each with its ``defaults`` and those ``settings`` that it has."""
    kinds = [estimator_kind(name) for name in names]
    for setting in settings:
        if not any(setting in kind.model_fields for kind in kinds):
            owners = [name for name, kind in ESTIMATORS.items() if setting in kind.model_fields]
            raise ValueError(
                f"{setting} is not a setting of {' or '.join(names)}; it belongs to "
                f"{', '.join(owners) or 'no model'}"
            )
    return {
        kind.name: kind(
            **{
                **defaults.get(kind.name, {}),
                **{k: settings[k] for k in settings if k in kind.model_fields},
            }
        )
        for kind in kinds
    }
