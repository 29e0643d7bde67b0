import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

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
