"""Recommendations from a frame of events: a frame in, a frame out.

>>> model = alsike.train(events, catalog=items)
>>> model.recommend(users=[1001], n=10, filter="price < 20")
>>> model.save("models")
"""

from alsike import _native
from alsike._client import Client
from alsike._enrich import enrich, estimate
from alsike._evaluation import Evaluation
from alsike._model import Model
from alsike._native import Frame
from alsike._training import evaluate, load, preview, train
from alsike.errors import (
    AlsikeWarning,
    Error,
    InputError,
    InternalError,
    NotFoundError,
    RefusedError,
    ServiceError,
    StorageError,
)

__version__: str = _native.VERSION

__all__ = [
    "AlsikeWarning",
    "Client",
    "Error",
    "Evaluation",
    "Frame",
    "InputError",
    "InternalError",
    "Model",
    "NotFoundError",
    "RefusedError",
    "ServiceError",
    "StorageError",
    "enrich",
    "estimate",
    "evaluate",
    "load",
    "preview",
    "train",
]
