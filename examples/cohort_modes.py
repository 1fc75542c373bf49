"""
Modes that a cohort shares
==========================

Twelve simulated controls and twelve patients, whose lesion damps one hemisphere. Partial pooling
gives everyone the same modes, so that one mode's rate of decay can be compared between people.
"""

import matplotlib.pyplot as plt
import pandas as pd

import neurokoop as nk

groups = dict(enumerate(["control", "patient"] * 12))
people = {
    person: nk.systems.simulate(
        "hopf-network", steps=400, seed=person, lesion=0.8 * (group == "patient"), lesion_extent=1
    )
    for person, group in groups.items()
}
models = nk.Cohort(nk.VAR(lags=2, rank=4, shrink=0)).fit(people)

# %%
# Pooling shrinks the differences between people, so measure them without it. The test permutes
# people, and corrects over the modes.

modes = pd.concat(
    models.modes_of(models.unshrunk(models[person], recording)).assign(
        participant_id=person, group=groups[person]
    )
    for person, recording in people.items()
)
rates = modes.pivot(index=["participant_id", "group"], columns="mode", values="growth_rate")
rates = rates.add_prefix("growth rate of mode ")
tests = nk.compare(rates.reset_index(), group="group", features=list(rates))
print(tests[["feature", "effect", "p_corrected"]].round(4).to_string(index=False))

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 3.6), width_ratios=(2, 1), layout="constrained"
)
nk.plot.mode(models.group.spectrum, 0, channels=people[0].channels, ax=left)
left.set_title("mode 1, coloured by phase")
nk.plot.groups(rates.reset_index(), rates.columns[0], by="group", ax=right)
plt.show()
