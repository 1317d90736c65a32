"""Opens the web page in Chromium. conftest.py offers the fixtures."""

import json
import os
import shutil

import pytest
from support.toolchain import needs

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,900"
)
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, address=""):
        self.path = path
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self.driver.get(path.as_uri() + address)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def press(self, *keys):
        """Types KEYS wherever the focus is. A name in capitals, such as "PAGE_UP", is that key."""
        from selenium.webdriver import ActionChains, Keys

        typed = (getattr(Keys, key) if key.isupper() and len(key) > 1 else key for key in keys)
        ActionChains(self.driver).send_keys(*typed).perform()

    def focus(self):
        """The ID of the element that has the focus, or else its text."""
        return self.run("const { id, textContent } = document.activeElement; return id || textContent")

    def address(self):
        """The fragment, once the page has written it."""
        self.wait(lambda: self.run("return addressTimer === null"))
        return self.run("return location.hash")

    def settle(self):
        """Waits until the page has heard of any scrolling or resizing."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def is_in_view(self, selector):
        """Whether the middle of the first cell of that row is on the screen, with nothing over it."""
        return self.run(
            """const cell = document.querySelector(arguments[0])?.firstChild;
            const box = cell?.getBoundingClientRect();
            const found = cell && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return !!cell && cell.contains(found)""",
            selector,
        )

    def shown(self, selector):
        """The text of the element as it is displayed; none if it is hidden."""
        return self.driver.find_element("css selector", selector).text

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.settle()

    def find(self, selector, text=""):
        return next(one for one in self.driver.find_elements("css selector", selector) if text in one.text)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.driver.execute_script(script, selector)

    def rows(self, selector):
        cells = "(row) => [...row.cells].map((cell) => cell.textContent)"
        script = f"return [...document.querySelectorAll(arguments[0])].map({cells})"
        return self.driver.execute_script(script, selector)

    def wait(self, condition):
        wait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait
        wait(self.driver, 20, 0.02).until(lambda _: condition())

    def wait_for_function(self, name):
        self.wait(lambda: self.texts("#name") == [name])

    def requests(self):
        messages = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return {m["params"]["request"]["url"] for m in messages if m["method"] == "Network.requestWillBeSent"}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    needs("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), NO_NETWORK, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


@pytest.fixture
def show(chromium, retread, tmp_path):
    """Opens the page for a recording. Afterwards it must have logged no error and loaded nothing else."""
    page, path = Page(chromium), tmp_path / "page.html"

    def open_page(data, *options, command="annotate"):
        retread(command, "-i", data, "--html", path, *options)
        page.open(path)
        return page

    yield open_page
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    page.run("localStorage.clear()")
    assert chromium.get_log("browser") == []
    assert page.requests() - {"data:,", "about:blank"} == {path.as_uri()}
