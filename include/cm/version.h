/* SPDX-License-Identifier: GPL-2.0 */
/* The build and the packages read this line too. */
#pragma once

#define CMXX_VERSION "0.1.0"
