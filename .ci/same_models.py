"""``write FOLDER`` saves data and models; ``check FOLDER``, on another processor,
refits and loads them and compares every bit. .ci/cross runs both.
"""

import platform
import sys
from pathlib import Path

import numpy as np
from specimens import NAMES, assert_same_model, new_estimator, noisy_data

import nativeml

action, folder = sys.argv[1], Path(sys.argv[2])
folder.mkdir(exist_ok=True)
for name in NAMES:
    for is_weighted in (False, True):
        model = new_estimator(name)
        stem = folder / f"{name}-{is_weighted}"
        if action == "write":
            # The data is saved too, as NumPy's functions round differently elsewhere.
            X, y = noisy_data(model, 8000)
            X[::9, 2] = np.nan
            weights = np.exp(X[:, 3]) if is_weighted else np.ones(len(y))
            nativeml.save(model.fit(X, y, weights), stem.with_suffix(".nml"))
            np.savez(stem, X, y, weights, model.predict(X + 0.1 * (X % 1)))
            continue
        X, y, weights, predicted = np.load(stem.with_suffix(".npz")).values()
        loaded = nativeml.load(stem.with_suffix(".nml"))
        assert_same_model(model.fit(X, y, weights), loaded)
        assert loaded.predict(X + 0.1 * (X % 1)).tobytes() == predicted.tobytes()
print(f"{platform.machine()}: {action} of {2 * len(NAMES)} models succeeded")
