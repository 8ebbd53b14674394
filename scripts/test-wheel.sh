#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout with no Rust on the PATH, and runs the Python tests and the notebook.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf target/wheels
pip wheel --quiet --no-deps --no-build-isolation --wheel-dir target/wheels .
python3 -m venv "$work/venv"
cd "$work"
export PATH="$work/venv/bin:/usr/bin:/bin"
pip install --quiet --constraint "$project/.ci/requirements.txt" "$project"/target/wheels/*.whl
python -c 'import fidcheck; fidcheck.load("correlation").derive().results'
pip install --quiet --constraint "$project/.ci/requirements.txt" ipykernel matplotlib mypy nbconvert pytest
python -m mypy.stubtest --concise fidcheck._native
pytest --quiet -p no:cacheprovider "$project/tests/python"
jupyter nbconvert --log-level WARN --execute --to notebook --output-dir "$project/target" "$project/notebooks/formulas.ipynb"
