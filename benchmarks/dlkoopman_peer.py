"""Train dlkoopman for a given time. It needs NumPy 1, so it runs in an environment of its own.

Arguments: an ``.npz`` of ``training`` and ``held_out`` trajectories, and the seconds. Prints JSON.
"""

import contextlib
import json
import sys
import time

import numpy as np
import torch
from dlkoopman.config import Config
from dlkoopman.traj_pred import TrajPred, TrajPredDataHandler

BATCH, EPOCHS_PER_CHECK = 256, 10

data, seconds = np.load(sys.argv[1]), float(sys.argv[2])
training, held_out = data["training"], data["held_out"]
checks, spent, steps = [], 0.0, []
torch.manual_seed(0)
with contextlib.redirect_stdout(sys.stderr):
    # Compiling gains it nothing on networks of this size, and costs half a minute.
    handler = TrajPredDataHandler(training, cfg=Config(torch_compile_backend=None))
    model = TrajPred(handler, encoded_size=2, encoder_hidden_layers=[30, 30, 30])
    while spent < seconds:
        start, rate = time.perf_counter(), 3e-3 * 0.01 ** (spent / seconds)
        model.train_net(EPOCHS_PER_CHECK, BATCH, lr=rate, decoder_loss_weight=0.1)
        spent += (elapsed := time.perf_counter() - start)
        steps.append(elapsed / (EPOCHS_PER_CHECK * -(-len(training) // BATCH)))
        forecast = model.predict_new(held_out[:, 0]).numpy()
        checks.append((spent, float(np.mean((forecast[:, 1:] - held_out[:, 1:]) ** 2))))
print(json.dumps({"step": float(np.median(steps)), "checks": checks}))
