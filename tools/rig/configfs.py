# SPDX-License-Identifier: GPL-2.0
"""Sets up the kernel's storage targets, and whatever else has one file for each setting."""

from .guest import Guest


def configure(guest: Guest, directory: str, **attributes: object) -> None:
    guest.check("\n".join([f"mkdir -p '{directory}'; cd '{directory}'",
                           *(f"echo '{value}' >{name}" for name, value in attributes.items())]))
