apiVersion: v2
name: precision
description: Judges whether an accelerator kernel's output is numerically right
version: 0.3.0
appVersion: 0.3.0
