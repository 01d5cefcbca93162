import csv
import io
import json
import shutil
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from farm import CYCLEBOOK, dispatches, trials
from servers import S3_SECRET, running, wait_for

from cyclebook.cli.pipeline import checked_store
from cyclebook.report.server import serving_reports
from cyclebook.settings import Settings, load_settings


def assert_one_line(result, *words):
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert all(word in line for word in words), line


@pytest.mark.parametrize("words", [["--help"], ["inspect", "a.csv"]])
def test_light_commands_load_neither_dagster_nor_gx(farm, words):
    farm.put("a.csv", dispatches(900))
    command = [sys.executable, "-X", "importtime", CYCLEBOOK, *words]
    imported = subprocess.run(command, cwd=farm.inbox, capture_output=True, text=True, check=True).stderr
    assert "typer" in imported
    assert "dagster" not in imported
    assert "great_expectations" not in imported


def test_inspect_reports_each_file_and_fails_if_one_is_no_log(farm):
    paths = [farm.put("tune.json", trials(0.25, None, 0.5)), farm.put("notes.txt", "hello")]
    result = subprocess.run(
        [CYCLEBOOK, "inspect", *paths, "--format", "json"], capture_output=True, text=True
    )
    [summary] = json.loads(result.stdout)
    assert (summary["format"], summary["ok"], summary["failed"], summary["sum_s"]) == ("ansor", 2, 1, 0.75)
    assert_one_line(result, "notes.txt", "no format")


def test_a_missing_inbox_makes_no_store(farm):
    assert_one_line(farm.command("run", "nowhere"), "nowhere", "does not exist")
    assert not (farm.root / "store").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("hour = 25", ["cyclebook.toml", "hour"]),
        ('time_zone = "Mars/Olympus"', ["Mars/Olympus", "IANA"]),
        ("huor = 3", ["no setting called huor"]),
        ("hour = ", ["cyclebook.toml", "line 1"]),
        ('devices = "gone.toml"', ["gone.toml"]),
    ],
)
def test_a_wrong_setting_is_one_line(farm, content, words):
    (farm.root / "cyclebook.toml").write_text(content + "\n")
    assert_one_line(farm.command("run", farm.inbox), *words)


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cyclebook.toml").write_text('inbox = "file"\nstore = "file"\nhour = 3')
    monkeypatch.setenv("CYCLEBOOK_INBOX", "variable")
    monkeypatch.setenv("CYCLEBOOK_STORE", "variable")
    settings = load_settings(inbox=None, store="flag")
    assert (settings.store, settings.inbox, settings.hour) == ("flag", "variable", 3)


def test_wrong_credentials_are_one_line_that_does_not_show_them(farm, bucket, monkeypatch):
    farm.location = bucket
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{S3_SECRET}-mistyped")
    result = farm.command("run", farm.inbox)
    assert_one_line(result, bucket)
    assert "dummy" not in result.stderr


def test_a_backwards_range_and_a_wrong_query_are_one_line(farm):
    assert_one_line(farm.command("sql", "select 1"), "no store")
    farm.collect()
    assert_one_line(farm.command("run", "--from", "2025-02-01", "--to", "2025-01-01"), "is after")
    assert_one_line(farm.command("sql", "select colour from files"), "colour")


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(farm):
    farm.collect()
    query = "select '=1+1' as a, -2 as b, chr(27) || '[red]x' as c"
    assert list(csv.reader(io.StringIO(farm.command("sql", query, "--format", "csv").stdout)))[1][:2] == [
        "'=1+1",
        "-2",
    ]
    table = farm.command("sql", query).stdout
    assert "[red]x" in table
    assert "\x1b" not in table


def test_the_demo_refuses_a_store_of_real_logs(farm):
    farm.put("a.csv", dispatches(900))
    farm.collect()
    assert_one_line(farm.command("demo"), "real logs")


@pytest.mark.slow
def test_ctrl_c_ends_a_run_with_no_traceback(farm):
    farm.put("a.csv", dispatches(900))
    log = farm.root / "run.log"
    command = [CYCLEBOOK, "run", farm.inbox, "--store", farm.location]
    # A shell's background job, as in CI, would pass on that Ctrl-C is ignored.
    with running(command, log, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_for(lambda: "Validating" in log.read_text(), "validation")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert "Traceback" not in log.read_text()


def test_a_vanished_store_is_begun_again_only_with_a_warning(farm, hook, capsys):
    settings = Settings(inbox=str(farm.inbox), store=farm.location, webhook_url=hook.url)
    first = checked_store(settings, create=True)
    assert (hook.received, capsys.readouterr().err) == ([], "")
    shutil.rmtree(farm.location)
    assert checked_store(settings, create=True).id != first.id
    assert "has vanished" in capsys.readouterr().err
    assert ["has vanished" in message["text"] for message in hook.received] == [True]


def test_the_report_server_gives_reports_and_nothing_else(farm):
    farm.store.objects.put("reports/latest/index.html", b"page")
    with serving_reports(lambda: farm.store, "127.0.0.1", 0) as port:
        assert urlopen(f"http://127.0.0.1:{port}").read() == b"page"
        for path in ("../store.json", "%2e%2e/store.json", "latest", "2020-01-01/index.html"):
            with pytest.raises(HTTPError, match="404"):
                urlopen(f"http://127.0.0.1:{port}/{path}")
