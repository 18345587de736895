import pytest


@pytest.fixture
def session(job_scratch, tmp_path, monkeypatch):
    """A session whose working folder is the test's own, so that relative paths can be used."""
    from traingate.sdk import LocalSession

    monkeypatch.chdir(tmp_path)
    return LocalSession()
