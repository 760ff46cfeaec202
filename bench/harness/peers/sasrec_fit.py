"""Train RecTools' SASRec with its defaults for a given time, and write each user's top ten."""

import sys
from datetime import timedelta

import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from harness.peers.timing import reporting


def trainer_for(seconds: float) -> Trainer:
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(accelerator="cpu", max_epochs=-1, max_time=timedelta(seconds=seconds), **quiet)


def main(events_file: str, out: str, seconds: str) -> None:
    seed_everything(1)
    events = pd.read_parquet(events_file)
    dataset = Dataset.construct(events.assign(weight=1.0, datetime=pd.to_datetime(events["position"], unit="s")))
    model = SASRecModel(get_trainer_func=trainer_for, get_trainer_func_kwargs={"seconds": float(seconds)})
    with reporting("fit_seconds") as figures:
        model.fit(dataset)
        figures["epochs"] = model.fit_trainer.current_epoch
    model.recommend(events["user_id"].unique(), dataset, k=10, filter_viewed=True).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
