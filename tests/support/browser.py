import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.programs import wait_for

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking no-proxy-server "
    "disable-component-update disable-sync disable-dev-shm-usage window-size=1280,1000"
)


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in _FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def text(browser):
    """Of the page, in which no text from a user may have become an element."""
    assert browser.find_elements(By.TAG_NAME, "img") == []
    return browser.find_element(By.TAG_NAME, "body").text


def visit(browser, server, page):
    browser.get(f"http://{server.http}/{page}")
    return text(browser)


def follow(browser, label, by=By.PARTIAL_LINK_TEXT):
    before = browser.current_url
    browser.find_element(by, label).click()
    wait_for(lambda: browser.current_url != before)
    return text(browser)


def submit(browser, **fields):
    """Fills the page's form, and gives the text of the page that it leads to."""
    for name, value in fields.items():
        browser.find_element(By.NAME, name).send_keys(value)
    return follow(browser, "button", By.TAG_NAME)


def set_width(browser, width):
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
