"""Fixtures that every end-to-end test may use."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("FIRSTFAULT_BIN", "target/release/firstfault")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} is missing; run `cargo build --release`, or set FIRSTFAULT_BIN")
    return path
