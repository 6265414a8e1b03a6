"""export, report and open: real readers read each output, with names that try to escape."""

import contextlib
import csv
import json
import os
import re
import shutil
import socket
import sqlite3
import urllib.error
import urllib.request

import msgpack
import pytest

from harness import need, wait_for
from synthetic import START_NS, call, write_trace

NASTY = (
    "=1+1\";'); drop table events; </script><img src=x onerror=document.title='owned'>\x1b[31m\n,\\"
)


@pytest.fixture
def trace(lab):
    return write_trace(
        lab.traces / "t.fntrace",
        call(
            "main",
            1000,
            call("load", 3000, call(NASTY, 2000)),
            *[call("draw", ns) for ns in (100, 100, 3800)],
        ),
        threads={"helper": [5, call("idle", 5)]},
        command=NASTY.encode() + b"\xff",
    )


def read_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        assert database.execute("pragma integrity_check").fetchone()[0] == "ok"
        return [dict(row) for row in database.execute("select * from events")]


def read_msgpack(path):
    with open(path, "rb") as file:
        return list(msgpack.Unpacker(file))


READERS = {
    "msgpack": read_msgpack,
    "jsonl": lambda path: [json.loads(line) for line in path.read_text().splitlines()],
    "csv": lambda path: list(csv.DictReader(path.read_text().splitlines())),
    "sqlite": read_sqlite,
}


@pytest.mark.parametrize("form", READERS)
def test_records(lab, trace, form):
    lab.view("export", "-o", f"out.{form}", trace)
    records = {int(record["id"]): record for record in READERS[form](lab.path / f"out.{form}")}
    names = {-1: None, **{number: record["name"] for number, record in records.items()}}
    nasty = "'" + NASTY.replace("\x1b", "?").replace("\n", "?") if form == "csv" else NASTY
    assert [
        (
            record["name"],
            names[int(record["parent"])],
            int(record["start_ns"]) - START_NS,
            int(record["end_ns"]) - START_NS,
            names[int(record["track"])],
        )
        for _, record in sorted(records.items())
        if record["type"] == "function"
    ] == [
        ("main", None, 0, 10000, "prog"),
        ("load", "main", 1000, 6000, "prog"),
        (nasty, "load", 4000, 6000, "prog"),
        ("draw", "main", 6000, 6100, "prog"),
        ("draw", "main", 6100, 6200, "prog"),
        ("draw", "main", 6200, 10000, "prog"),
        ("idle", None, 5, 10, "helper"),
    ]
    arguments = records[0]["arguments"]
    assert (json.loads(arguments) if isinstance(arguments, str) else arguments)[
        "command"
    ] == NASTY + "\ufffd"


def test_records_hold_the_counts_of_cheap_functions(lab):
    lab.build("small.c")
    lab.trace(100_000)
    lab.view("export", "--format", "sqlite", lab.traces)
    records = [
        row for row in read_sqlite(lab.file().with_suffix(".sqlite")) if row["name"] == "leaf"
    ]
    assert len(records) < 10_000
    assert (
        sum(row["value"] if row["type"] == "count" else not row["approximate"] for row in records)
        == 100_000
    )
    assert (
        "regular file"
        in lab.view("export", "--format", "sqlite", "-o", "-", lab.traces, status=2).stderr
    )


def test_pprof(lab, trace):
    need(shutil.which("go"), "Go, for pprof")
    lab.view("export", "-o", "out.pprof", trace)

    def top(*options):
        text = lab.run(
            "go",
            "tool",
            "pprof",
            "-top",
            "-nodefraction=0",
            "-symbolize=none",
            *options,
            "out.pprof",
        ).stdout
        rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(\w+)$", text, re.MULTILINE)
        return {name: (int(own), int(total)) for own, total, name in rows}

    assert top("-unit=ns") == {
        "main": (1000, 10000),
        "load": (3000, 5000),
        "draw": (4000, 4000),
        "idle": (5, 5),
    }
    assert top("-sample_index=calls")["draw"] == (3, 3)


@pytest.fixture
def browser(lab):
    need(shutil.which("chromium") and shutil.which("chromedriver"), "Chromium and its driver")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "window-size=1200,900",
        f"user-data-dir={lab.path / 'browser'}",
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def test_report_in_chromium(lab, trace, browser):
    def all_of(selector):
        return browser.find_elements("css selector", selector)

    def named(selector, text):
        return next(element for element in all_of(selector) if element.text == text)

    def column(number):
        return [cell.text for cell in all_of(f"#functions tr[tabindex] td:nth-child({number})")]

    lab.view("report", "--to", "9.9us", trace)
    browser.get(trace.with_suffix(".html").as_uri())
    assert browser.title == "prog - fntrace" and not all_of("img")
    assert "are cut" in all_of("#notes li")[0].text
    assert column(1)[:2] == ["draw", "load"] and column(1)[2].startswith(NASTY[:60])
    assert column(4)[:2] == ["3.90 us", "3.00 us"]
    named("th button", "TOTAL").click()
    assert column(1)[0] == "main"
    named("th button", "TOTAL").click()
    assert column(1)[0] == "idle"

    whole = named(".flame button", "all").size["width"]
    assert named(".flame button", "load").size["width"] == pytest.approx(whole * 5000 / 9905, abs=2)
    named(".flame button", "load").click()
    assert named(".flame button", "load").size["width"] == whole
    assert "draw" not in [box.text for box in all_of(".flame button")]
    named(".flame button", "all").click()

    all_of("#search")[0].send_keys("DRA")
    assert [box.text for box in all_of(".found")] == column(1) == ["draw"]
    assert "3.90 us (39.4%)" in all_of(".sum")[0].text
    all_of("#functions tr[tabindex]")[0].click()
    bars = [bar.get_attribute("title") for bar in all_of(".bars div")]
    assert [bar for bar in bars if not bar.startswith("0")] == ["2 from 96 ns", "1 from 3.58 us"]
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_report_has_steps_and_scopes(lab, browser):
    lab.build("job.c")
    lab.trace()
    lab.view("report", "--epoch", 2, "-o", "page.html", lab.traces)
    browser.get((lab.path / "page.html").as_uri())
    bars = browser.find_elements("css selector", "#steps .bars div")
    assert [bar.get_attribute("title")[:6] for bar in bars] == ["step 4", "step 5", "step 6"]
    assert "batch 5" in browser.find_element("id", "scopes").text
    assert browser.get_log("browser") == []


def fetch(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30)


def test_open_serves_one_file_once_on_loopback(lab, trace):
    """The stand-in for the browser only writes down the address."""
    (lab.path / "browser").write_text('#!/bin/sh\necho "$1" >address.new && mv address.new address')
    (lab.path / "browser").chmod(0o755)
    with lab.start(
        "trace-view", "open", "--port", 0, trace, env={"BROWSER": "./browser"}
    ) as process:
        wait_for((lab.path / "address").exists)
        page, _, url = (lab.path / "address").read_text().strip().partition("?url=")
        assert page == "https://ui.perfetto.dev/#!/"
        port = int(re.match(r"http://127\.0\.0\.1:(\d+)/", url)[1])
        with open("/proc/net/tcp") as sockets:
            assert re.findall(rf"(\w+):{port:04X} 0+:0+ 0A", sockets.read()) == ["0100007F"]
        for path in "/", "/t.pftrace", "/traces/t.fntrace":
            with pytest.raises(urllib.error.HTTPError, match="404"):
                fetch(f"http://127.0.0.1:{port}{path}")
        with fetch(url) as reply:
            assert reply.headers["Access-Control-Allow-Origin"] == "https://ui.perfetto.dev"
            assert reply.read() == trace.with_suffix(".pftrace").read_bytes()
        assert process.wait(30) == 0


def test_open_over_ssh_and_on_a_port_in_use(lab, trace):
    lab.environment.pop("BROWSER", None)
    with lab.start(
        "trace-view", "open", "--port", 0, trace, env={"SSH_CONNECTION": "a 1 b 22"}
    ) as process:
        assert "url=http://127.0.0.1:9001/" in process.stdout.readline()
        process.terminate()
        assert "ssh -N -L 9001:127.0.0.1:" in process.stderr.read()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = lab.view(
            "open", "--no-browser", "--port", taken.getsockname()[1], trace, status=1
        ).stderr
    assert "in use" in said and "t.pftrace" in said
