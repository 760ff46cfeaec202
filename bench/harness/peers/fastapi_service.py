"""FastAPI around `implicit`, with the requests and replies of alsike.

It is the quick way to write it: `async` handlers save a hop to a thread, and replies skip validation.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.sparse
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from numpy.typing import NDArray
from pydantic import BaseModel

from harness.daemon import HOST
from harness.events import Events, read_events
from harness.peers.implicit_model import CONFIDENCE, load_model

Id = int | str


class PredictRequest(BaseModel):
    user_id: Id | None = None
    history: list[Id] | None = None
    num_recommendations: int = 5


class SimilarRequest(BaseModel):
    item_ids: tuple[Id]
    num_recommendations: int = 5


def make_app(events: Events, factors: Path) -> FastAPI:
    model, seen = load_model(factors, events), events.matrix()
    item_ids = events.item_ids.to_pylist()
    user_rows = {str(user_id): row for row, user_id in enumerate(events.user_ids.to_pylist())}
    item_rows = {str(item_id): row for row, item_id in enumerate(item_ids)}
    app = FastAPI()

    def reply(items: NDArray[np.int32], scores: NDArray[np.float32], source: str) -> JSONResponse:
        ranked = zip(items.tolist(), scores.tolist(), strict=True)
        recommendations = [{"item_id": item_ids[item], "score": score} for item, score in ranked]
        return JSONResponse({"recommendations": recommendations, "source": source})

    @app.post("/predict")
    async def predict(request: PredictRequest) -> JSONResponse:
        if request.history is None:
            user = user_rows[str(request.user_id)]
            items, scores = model.recommend(user, seen[user], N=request.num_recommendations)
            return reply(items, scores, "personal")
        columns = np.array([item_rows[str(item_id)] for item_id in request.history], dtype=np.int32)
        confidences = np.full(len(columns), CONFIDENCE, dtype=np.float32)
        history = scipy.sparse.csr_matrix((confidences, columns, [0, len(columns)]), shape=(1, len(item_ids)))
        items, scores = model.recommend(0, history, N=request.num_recommendations, recalculate_user=True)
        return reply(items, scores, "history")

    @app.post("/similar")
    async def similar(request: SimilarRequest) -> JSONResponse:
        # The best match is the item itself.
        items, scores = model.similar_items(item_rows[str(request.item_ids[0])], N=request.num_recommendations + 1)
        return reply(items[1:], scores[1:], "similar")

    return app


def main(events_file: str, factors: str, port: str) -> None:
    app = make_app(read_events(Path(events_file)), Path(factors))
    uvicorn.run(app, host=HOST, port=int(port), loop="uvloop", http="httptools", access_log=False, log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
