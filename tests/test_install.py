"""What a newcomer gets from a wheel or a git URL, in a clean environment with no extras."""

import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "neurokoop"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# These would lead Python or git back to the checkout.
LEAKS = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def call(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name not in LEAKS}
    result = subprocess.run(
        [str(each) for each in command],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("built")
    call(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, ROOT, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(built):
    return next(built.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of a new repository that holds the working tree, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    call("git", "init", "--bare", cwd=folder)
    git = ["git", "--git-dir", folder, "--work-tree", ROOT]
    author = ["-c", "user.name=test", "-c", "user.email="]
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Working tree", cwd=ROOT)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def programs(request, tmp_path_factory):
    """The folder of programs of a new environment, with neurokoop installed."""
    folder = tmp_path_factory.mktemp("environment")
    source = request.getfixturevalue(request.param)
    call(find_uv_bin(), "venv", "--python", sys.executable, folder, cwd=folder)
    call(find_uv_bin(), "pip", "install", "--python", folder, source, cwd=folder)
    return folder / ("Scripts" if os.name == "nt" else "bin")


def test_the_wheel_holds_the_package_with_its_types_and_templates(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    patterns = ["**/*.py", "report/templates/*"]
    found = [path.relative_to(PACKAGE) for each in patterns for path in PACKAGE.glob(each)]
    assert held == {f"neurokoop/{Path(p).as_posix()}" for p in [*found, "py.typed", "__init__.pyi"]}


def test_the_sdist_holds_no_stray_files(built):
    with tarfile.open(next(built.glob("*.tar.gz"))) as archive:
        held = [Path(name).parts[1:] for name in archive.getnames()]
    assert {parts[0] for parts in held} == {
        *("benchmarks", "docs", "examples", "src", "tests"),
        *("CHANGELOG.md", "CITATION.cff", "LICENSE", "README.md"),
        *(".gitignore", "Makefile", "PKG-INFO", "pyproject.toml"),
    }
    assert not [parts for parts in held if {"__pycache__", "_build"} & set(parts)]


def test_the_citation_and_the_changelog_name_this_version():
    assert f"version: {PROJECT['version']}" in (ROOT / "CITATION.cff").read_text().splitlines()
    assert f"## {PROJECT['version']}" in (ROOT / "CHANGELOG.md").read_text()


def test_the_package_comes_from_the_new_environment(programs, tmp_path):
    code = "import neurokoop; print(neurokoop.__file__)"
    origin = Path(call(programs / "python", "-c", code, cwd=tmp_path).stdout.strip())
    assert origin.resolve().is_relative_to(programs.parent.resolve())


def test_the_demo_reports_what_it_planted(programs, tmp_path):
    call(programs / "neurokoop", "demo", cwd=tmp_path)
    report = (tmp_path / "neurokoop-demo" / "report.html").read_text(encoding="utf-8")
    assert "timescale is shorter in patient than in control" in report
    assert 'src="data:image/' in report


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("nwb", "inspect session.nwb"),
        ("cluster", "study scan.csv --dt 2 --out results --scheduler tcp://127.0.0.1:1"),
    ],
    ids=["nwb", "cluster"],
)
def test_a_missing_extra_names_the_packages_to_install(programs, tmp_path, extra, command):
    (tmp_path / "session.nwb").write_bytes(b"\x89HDF\r\n\x1a\n")
    (tmp_path / "scan.csv").write_text("left,right\n1,2\n2,1\n3,5\n")
    message = call(programs / "neurokoop", *command.split(), cwd=tmp_path, status=2).stderr
    (package,) = PROJECT["optional-dependencies"][extra]
    assert message.endswith(f'run pip install "{package}"\n')
    assert "Traceback" not in message
