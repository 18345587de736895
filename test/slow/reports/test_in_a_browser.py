import shutil
import subprocess

import pytest

from support.sample_verdicts import full_verdict
from traingate.reports.page import render_page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium")
def test_a_browser_shows_an_images_markup_as_text(tmp_path):
    page = tmp_path / "report.html"
    page.write_text(
        render_page(full_verdict("</pre></title><script>document.body.remove()</script><marquee>"))
    )
    options = [
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/p",
    ]
    done = subprocess.run(
        ["chromium", *options, "--dump-dom", page.as_uri()], capture_output=True, text=True, check=True
    )
    body = done.stdout.partition("<body>")[2]
    assert "<h1>Rejected</h1>" in body
    assert "&lt;script&gt;document.body.remove()" in body
    assert "<script" not in body
    assert "<marquee" not in body
