#!/usr/bin/env python3
"""Opens report.html in Chromium. Run it from a build tree, where it leaves screenshots in logs/."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True

from chromium import Chromium  # noqa: E402

BUILD = Path.cwd()
TESTS = Path(__file__).resolve().parents[1]


class Report(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.browser = Chromium(self.scratch / "browser")
        self.addCleanup(self.browser.close)

    def show(self, page: Path, name: str) -> None:
        """Opens the page, which must load nothing else, log nothing, and fit the window."""
        self.browser.open(page)
        self.browser.screenshot(BUILD / "logs" / f"report-{name}.png")
        methods = [event["method"] for event in self.browser.events]
        self.assertEqual(methods.count("Network.requestWillBeSent"), 1)
        for trouble in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.assertNotIn(trouble, methods, self.browser.events)
        self.assertTrue(self.browser.evaluate("document.documentElement.scrollWidth <= innerWidth"))

    def show_job(self, source: Path, compiler: str, *arguments: str) -> None:
        program = self.scratch / "program"
        subprocess.run([BUILD / "bin" / compiler, "-g", source, "-o", program], check=True)
        settings = {"TRANSOM_PROFILE": str(self.scratch), "TRANSOM_TRANSPORTS": "tcp"}
        job = [str(BUILD / "bin/oshrun"), "-n", "2", str(program), *arguments]
        subprocess.run(job, env=os.environ | settings, check=True)
        self.show(self.scratch / "report.html", source.stem)

    def show_made_up(self, pes: int) -> None:
        page = self.scratch / "report.html"
        page.write_bytes(subprocess.check_output([BUILD / "tests/browser/large_report", str(pes)]))
        self.show(page, str(pes))

    def colour(self, canvas: str, x: int, y: int) -> list[int]:
        pen = f"document.getElementById({canvas!r}).getContext('2d')"
        return list(self.browser.evaluate(f"[...{pen}.getImageData({x}, {y}, 1, 1).data]"))

    def test_an_example_on_two_pes(self) -> None:
        self.show_job(TESTS.parent / "examples/hash_table.c", "oshcc")
        self.assertIn("2 PEs on 1 host,", self.browser.text("#job"))
        self.assertRegex(self.browser.text("#sites"), r"hash_table\.c:\d+")
        self.assertIn("tcp", self.browser.text("#routes"))
        self.assertRegex(self.browser.text("#last"), r"PE [01] on ")

    def test_odd_names_stay_text(self) -> None:
        self.show_job(TESTS / "job/programs/odd_names.cpp", "oshc++")
        sites = self.browser.text("#sites")
        self.assertIn('script><img src=x onerror=alert(1)>"\\\ufffd\u00e9&amp;.cpp:701', sites)
        self.assertIn("Key::operator<(Key const&) const", sites)
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)
        self.assertEqual([self.colour("traffic", x, 9)[3] for x in (9, 999)], [0, 255])
        self.browser.point("#traffic", 0.75, 0.25)
        self.assertEqual(self.browser.text("#cell"), "From PE 0 to PE 1: 8 B")

    def test_1024_pes(self) -> None:
        self.show_made_up(1024)
        self.assertIn("1.2 million blocking gets at solver.c:41", self.browser.text("#advice"))
        self.assertIn("PE 700 on node21", self.browser.text("#last"))
        self.browser.point("#traffic", 4.5 / 128, 0.5 / 128)
        self.assertEqual(self.browser.text("#cell"), "From PEs 0-7 to PEs 32-39: 8 MiB")
        self.assertLess(self.colour("traffic", 64, 64)[0], self.colour("traffic", 0, 64)[0])
        self.browser.point("#times", 0.5, 87.5 / 128)
        self.assertRegex(self.browser.text("#row"), r"^PEs 696-703: .* 3\.51 s waiting")

        rows = "document.querySelectorAll('#sites tr').length - 1"
        self.assertEqual(self.browser.evaluate(rows), 20)
        self.browser.point("#more", click=True)
        self.assertEqual(self.browser.evaluate(rows), 32)
        self.assertIn("solver.c:90", self.browser.text("#sites tr:nth-child(2)"))
        self.browser.point("#sites th:nth-child(3) button", click=True)
        self.assertIn("solver.c:129", self.browser.text("#sites tr:nth-child(2)"))

    def test_a_larger_job_has_traffic_by_host(self) -> None:
        self.show_made_up(2048)
        self.browser.point("#traffic", 3.5 / 64, 2.5 / 64)
        self.assertEqual(self.browser.text("#cell"), "From host 2 to host 3: 33 MiB")


if __name__ == "__main__":
    unittest.main()
