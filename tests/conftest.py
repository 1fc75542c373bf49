import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings, which may not be redistributed with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NEUROKOOP_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real recordings in {folder}")
    return folder


@pytest.fixture(scope="session")
def stroke(real_data):
    import neurokoop

    path = real_data / "stroke" / "data_stroke.mat"
    return neurokoop.read(path, variable="example_data_stroke", dt=2, time_axis=1, run_length=128)


@pytest.fixture
def run(capsys):
    """Run a command: its exit status, standard output and standard error."""
    from neurokoop.cli.app import main

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run
