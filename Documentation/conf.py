# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings, for `make htmldocs`."""

project = "cmxx"
highlight_language = "none"
html_show_copyright = False
html_theme_options = {"description": "Linux's RDMA connection manager in C++20",
                      "page_width": "75em"}
