#!/usr/bin/python3
"""The HTML report, in headless Chromium."""

import os
import shutil
import unittest

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from support import FIXTURE, CommandTest, Sample, module, page, report, site

MAP_OPACITY = """
const copy = new OffscreenCanvas(64, 32).getContext('2d', {willReadFrequently: true});
copy.drawImage(document.getElementById('map'), 0, 0);
return arguments[0].map((x) => copy.getImageData(x, 14, 1, 1).data[3]);
"""


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
                 "window-size=1320,1000"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class HtmlTest(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(start_browser())

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])

    def show(self, contents, *flags):
        name = self.write(self.text(contents, "--format=html", *flags), "report.html")
        self.browser.get((self.directory / name).as_uri())
        return self.find("body")[0].text

    def find(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def test_every_part_is_there(self):
        shown = self.show(FIXTURE.read_text())
        for part in ["4.0 KiB", "128.0 KiB/s", "thread 4243", "6 young", "parser", "weak 40 12 9",
                     "Sites that hide pointers", "did not stop in time"]:
            self.assertIn(part, shown)
        self.assertEqual([len(self.find(each)) for each in (".site", "#memory polyline",
                                                            "#pauses rect")], [3, 3, 2])
        self.find(".site")[2].click()
        self.assertIn("A lost cycle", self.find("#detail")[0].text)

    def test_choosing_a_site_lights_up_its_pages(self):
        pages = [page(n, leaked_bytes=7000, sites=[mark]) for n, mark in enumerate([7001, 7002])]
        self.show(Sample().report(7001, 7002, pages=pages))

        def lit():
            return [each == 255 for each in self.browser.execute_script(MAP_OPACITY, [14, 46])]

        self.assertEqual(lit(), [True, True])
        self.find(".site")[0].click()
        self.assertEqual(lit(), [False, True])
        self.find(".site")[1].click()
        self.assertEqual(lit(), [True, False])
        self.assertIn("shop::AddLabel", self.find(".frame.own")[0].text)

    def test_flame_graph_zooms(self):
        self.show(report([site(1, [[0, "0x1"], [0, "0x2"]], 300), site(2, [[0, "0x3"]], 100)]))
        flame = self.find("#flame")[0]
        self.assertEqual(flame.size["height"], 60)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", flame)
        webdriver.ActionChains(self.browser).move_to_element_with_offset(
            flame, flame.size["width"] * 0.4, 0).click().perform()
        self.assertEqual(flame.size["height"], 40)
        self.assertIn("server+0x3", self.find(".site[aria-pressed=true]")[0].text)

    def test_names_stay_text(self):
        name = "<!--<script><img src=x onerror=alert(1)>@DATA@"
        contents = report([site(1, [[0, "0x1"]])], modules=[module(name)], notes=["</script>&lt;"])
        contents["process"]["executable"] = contents["regions"][0]["name"] = name
        self.assertIn("</script>&lt;", self.show(contents))
        self.assertIn(name, self.find(".site")[0].text)
        self.assertEqual(self.find("img"), [])

    def test_nothing_to_show(self):
        self.assertIn("No leaks were found", self.show(report(scans=[])))

    def test_many_processes_and_a_base(self):
        shown = self.show(report(), str(FIXTURE), "--base", self.write(report([site(1)]), "base"))
        self.assertIn("2 processes", shown)
        self.assertIn("Less than in the base", shown)

    def test_a_large_report_makes_a_small_document(self):
        sites = [site(n, [[0, hex(n >> depth)] for depth in range(16)], n) for n in range(10_000)]
        pages = [page(n, leaked_bytes=64, sites=[n % 10_000]) for n in range(32_768)]
        self.assertIn("32,768 pages, 64.0 GiB", self.show(report(sites, pages=pages)))
        self.assertLess(self.browser.execute_script("return document.all.length"), 2000)
        self.browser.execute_script("document.getElementById('filter').value = '0x232'")
        self.find("#filter")[0].send_keys("8")
        [row] = self.find(".site")
        row.click()
        self.assertIn("Lit: 3 pages", self.find("#map-caption")[0].text)


if __name__ == "__main__":
    unittest.main()
