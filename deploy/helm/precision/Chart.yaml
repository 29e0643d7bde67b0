apiVersion: v2
name: precision
description: Judges whether an accelerator kernel's output is numerically right
version: 0.4.0
appVersion: 0.4.0
