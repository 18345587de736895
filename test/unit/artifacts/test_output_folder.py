from support.command import traingate
from support.zoo import zoo_path


def test_a_jobs_output_folder_stands_for_its_archive(tmp_path):
    (tmp_path / "model.tar.gz").write_bytes(zoo_path().read_bytes()[:2000])
    done = traingate("inspect", tmp_path)
    assert done.returncode == 1
    assert "archive.corrupt" in done.stdout
