#!/usr/bin/python3
"""The HTML report, in headless Chromium."""

import os
import re
import shutil
import unittest

from harness import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from support import (FIXTURE, CommandTest, Sample, format_2, held, holding, module, page, report,
                     site, split, stack, tally, usage)

MAP_OPACITY = """
const copy = new OffscreenCanvas(64, 32).getContext('2d', {willReadFrequently: true});
copy.drawImage(document.getElementById('map'), 0, 0);
return arguments[0].map((x) => copy.getImageData(x, 14, 1, 1).data[3]);
"""
OVERFLOWING = """
return [document.documentElement, ...document.querySelectorAll(arguments[0])]
    .filter((each) => each.scrollWidth > each.clientWidth).length;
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

    def texts(self, selector):
        return [each.text for each in self.find(selector) if each.is_displayed() and each.text]

    def lit(self):
        return [each == 255 for each in self.browser.execute_script(MAP_OPACITY, [14, 46])]

    def show_two_pages(self, *flags):
        pages = [page(n, leaked_bytes=7000, sites=[mark]) for n, mark in enumerate([7001, 7002])]
        return self.show(Sample().report(7001, 7002, pages=pages), *flags)

    def test_every_part_is_there(self):
        shown = self.show(FIXTURE.read_text())
        for part in ["4.0 KiB", "128.0 KiB/s", "thread 4243", "6 young", "parser", "weak 40 12 9",
                     "Sites that hide pointers", "did not stop in time", "Verdict: leaks"]:
            self.assertIn(part, shown)
        self.assertEqual([len(self.find(each)) for each in (".finding", "#charts polyline",
                                                            "#histogram rect")], [2, 4, 3])
        self.find(".finding")[1].click()
        self.assertIn("A lost cycle", self.texts("#detail")[0])
        self.assertIn("pid 4242", self.texts("#detail")[0])

    def test_it_agrees_with_the_text(self):
        contents = format_2([site(n, stack(n % 7, n), size=n * n) for n in range(1, 40)])
        self.show(contents)
        text = self.text(contents)
        self.assertEqual([tuple(row.splitlines()[:2]) for row in self.texts(".finding")],
                         re.findall(r"(?m)^#\d +(.*)\n +(.*?) in ", text))
        self.assertEqual(self.texts("#verdict")[0].replace("\n", ". "), text.splitlines()[0])

    def test_choosing_a_finding_lights_up_its_pages(self):
        self.show_two_pages()
        self.assertEqual(self.lit(), [True, True])
        self.find(".finding")[0].click()
        self.assertEqual(self.lit(), [False, True])
        self.find(".finding")[1].click()
        self.assertEqual(self.lit(), [True, False])
        self.assertIn("shop::AddLabel", self.find(".frame.own")[0].text)

    def test_the_filter_drives_every_panel(self):
        self.show_two_pages()
        self.find("#filter")[0].send_keys("addlabel")
        self.assertEqual(len(self.find(".finding")), 1)
        self.assertEqual(self.texts("#detail h2"), ["shop::AddLabel"])
        self.assertEqual(self.lit(), [True, False])
        self.find("#flame")[0].send_keys(Keys.UP)
        self.assertEqual(self.texts("#flame-cursor"), ["all that match\n6.8 KiB, 100.0%"])
        self.find("#filter")[0].send_keys("x")
        self.assertEqual(self.texts(".finding, #detail, #flame"), [])
        self.assertIn("No match", self.texts("#findings-caption")[0])

    def test_the_keyboard_reaches_the_map_and_the_flame_graph(self):
        self.show_two_pages()
        self.find("#map")[0].send_keys(Keys.RIGHT, Keys.ENTER)
        self.assertIn("shop::CopyName", self.texts("#map-cursor")[0])
        self.assertIn("shop::CopyName", self.texts(".finding[aria-pressed=true]")[0])
        self.show(format_2([site(1, stack(1), 300), site(2, stack(2), 100, cut=True)]))
        self.find("#flame")[0].send_keys(Keys.DOWN, Keys.RIGHT, Keys.ENTER)
        self.assertEqual(self.texts("#flame-cursor"), ["(stack cut)\n100 B, 25.0%"])
        self.assertIn("(stack cut)", self.texts("#detail")[0])

    def test_suppressions_apply_to_the_map(self):
        self.show_two_pages("--suppressions=" + self.write("leak:AddLabel", "s"))
        self.find("#map")[0].send_keys(Keys.HOME)
        self.assertRegex(self.texts("#map-cursor")[0], r"1.0 MiB live, 6.8 KiB not counted$")

    def test_charts_span_their_data(self):
        scans = [{"at_ms": 30 * 86400_000 + n * 60_000, "heap_bytes": (8 << 30) + n * 1000}
                 for n in range(1024)]
        self.show(format_2(scans=scans))
        [line] = self.find("#charts polyline")
        self.assertGreater(line.size["width"], 0.8 * self.find("#charts svg")[0].size["width"])
        self.assertGreater(line.size["height"], 100)
        labels = self.texts("#charts text")
        self.assertEqual(len(set(labels)), len(labels))
        self.assertIn("30 d", labels)

    def test_long_names_fit_a_narrow_screen(self):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.show(FIXTURE.read_text().replace("server", "n" * 200).replace("parser", "r" * 200))
        self.assertEqual(self.browser.execute_script(OVERFLOWING, ".finding *, #detail"), 0)
        self.show(Sample().service(leaks=[7006]))
        self.assertEqual(self.browser.execute_script(OVERFLOWING, "section, .usage, .held"), 0)

    def test_flame_graph_zooms(self):
        self.show(report([site(1, [[0, "0x1"], [0, "0x2"]], 300), site(2, [[0, "0x3"]], 100)]))
        flame = self.find("#flame")[0]
        self.assertEqual(flame.size["height"], 60)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", flame)
        webdriver.ActionChains(self.browser).move_to_element_with_offset(
            flame, flame.size["width"] * 0.4, 0).click().perform()
        self.assertEqual(flame.size["height"], 40)
        self.assertIn("server+0x3", self.find(".finding[aria-pressed=true]")[0].text)

    def test_names_stay_text(self):
        name = "<!--<script><img src=x onerror=alert(1)>@DATA@"
        contents = report([site(1, [[0, "0x1"]])], modules=[module(name)], notes=["</script>&lt;"])
        contents["process"]["executable"] = contents["regions"][0]["name"] = name
        self.assertIn("</script>&lt;", self.show(contents))
        self.assertIn(name, self.find(".finding")[0].text)
        self.assertEqual(self.find("img"), [])

    def test_no_panel_is_empty(self):
        garbage = {**tally(5, 500), "pages": 0}
        shown = self.show(format_2([], {"leaks": "off"}, scans=[], reclaimed=garbage))
        self.assertNotIn("No leaks", shown)
        self.assertEqual(self.texts("section > h2, .bar h2"), [
            "Verdict: unchecked", "Not checked", "Cycle pauses, by length", "Processes", "Cycles",
            "Regions, in whole blocks", "References", "Units"])
        self.assertIn("No leaks", self.show(format_2()))

    def test_no_panel_of_a_memory_profile_is_empty(self):
        self.show(format_2(memory=split(files=4096)))
        self.assertEqual(self.texts("section > h2, .bar h2")[:3], [
            "Verdict: clean", "Resident memory: 4.0 KiB at 12.0 s", "Scans over time"])
        self.assertEqual(self.texts("#memory svg, #memory select"), [])

    def test_the_split_and_its_findings_agree_with_the_text(self):
        contents = Sample().service(leaks=[7006])
        self.show(contents)
        text = " ".join(self.text(contents).split())
        self.assertEqual(len(self.find("#explanation summary")), 6)
        for selector in "#memory-title, #parts tr", "#explanation h2":
            self.assertIn(" ".join(" ".join(self.texts(selector)).split()), text)
        for row in self.texts("#explanation summary"):
            self.assertIn(" ".join(row.split()).split(" called from")[0], text)
        self.assertLess(self.find("#memory")[0].location["y"], self.find("#leaks")[0].location["y"])
        self.find("#explanation summary")[1].send_keys(Keys.ENTER)
        wait_until(lambda: self.texts("#explanation .own"), "the stack")
        self.assertIn("shop::AddLabel", self.texts("#explanation .own")[0])

    def test_the_keyboard_reads_the_histories(self):
        self.show(Sample().service())
        self.assertEqual(len(self.find("#memory-chart polygon")), 2)
        self.find("#memory-chart svg")[0].send_keys(Keys.LEFT)
        self.assertEqual(self.texts("#memory-cursor"),
                         ["At 8 s: 94.0 MiB; live 90.0 MiB, files 4.0 MiB"])
        self.find("#site-charts svg")[0].send_keys(Keys.HOME)
        self.assertRegex(self.texts("#site-cursor")[0], r"AddLabel .*\nAt 4 s: 20.0 MiB")

    def test_the_flame_graph_switches(self):
        self.show(Sample().service(leaks=[7006]), "--show=peak")
        self.assertEqual(self.texts("#flame-kinds [aria-pressed=true]"), ["peak"])
        totals = {}
        for button in self.find("#flame-kinds button"):
            button.send_keys(Keys.ENTER)
            self.find("#flame")[0].send_keys(Keys.UP)
            totals[button.text] = self.texts("#flame-cursor")[0].split("\n")[1].split(",")[0]
        self.assertEqual(totals, {"lost": "6.8 KiB", "live": "130.0 MiB", "peak": "890.0 MiB",
                                  "growing": "100.0 MiB"})
        self.show(Sample().service(growing=[]))
        self.assertEqual(self.texts("#flame-kinds button"), ["live", "peak"])

    def test_holders_are_a_tree(self):
        self.show(Sample().service())
        self.assertEqual(self.texts("#holders .size"), ["130.0 MiB"] * 3 + ["100.0 MiB", "0 B"])
        self.assertIn("shop::state.net.sessions", self.texts(".held .held > summary")[0])
        self.assertIn("50 blocks from shop::AddLabel", self.texts(".held .held .held .held")[0])
        self.find("#holders summary")[0].send_keys(Keys.ENTER)
        self.assertEqual(self.texts("#holders .size"), ["130.0 MiB", "0 B"])

    def test_names_of_holders_and_parts_stay_text(self):
        name = "<img src=x onerror=alert(1)>"
        self.show(format_2([site(1, stack(1), 0, 0)], modules=[module(name)], live=[usage(1, 1)],
                           memory=split(**{name: 1, "constructor": 1}),
                           holders=[holding({"kind": "global", "at": [0, "0x8"]}, held(1, 1))]))
        for panel in "#parts", "#explanation", "#holders":
            self.assertIn(name, self.texts(panel)[0])
        self.assertEqual(self.find("img"), [])

    def test_a_base_shows_whose_live_memory_changed(self):
        base = self.write(Sample().service(live=[usage(7001, 40)]), "base")
        self.show(Sample().service(), "--base", base)
        self.assertRegex(self.texts("#changes")[0], r"\+60.0 MiB shop::AddLabel")

    def test_many_processes_and_a_base(self):
        shown = self.show(report(), str(FIXTURE), "--base", self.write(report([site(1)]), "base"))
        self.assertEqual(len(self.find("#process option")), 2)
        self.assertIn("Less than in the base", shown)

    def test_a_large_report_makes_a_small_document(self):
        sites = [site(n, stack(n % 1000, *(n >> depth for depth in range(15))), n)
                 for n in range(30_000)]
        pages = [page(n, leaked_bytes=64, shares=[[n % 30_000, 64, 0]]) for n in range(32_768)]
        shown = self.show(format_2(sites, pages=pages))
        self.assertIn("32,768 pages, 64.0 GiB", shown)
        self.assertIn("500 findings listed, and 500 more findings", shown)
        self.assertLess(self.browser.execute_script("return document.all.length"), 2000)
        self.find(".finding")[0].click()
        self.assertIn("and 20 more call paths", self.texts("#detail")[0])
        self.assertIn("Lit: 32 pages", self.texts("#map-caption")[0])


if __name__ == "__main__":
    unittest.main()
