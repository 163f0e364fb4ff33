/* SPDX-License-Identifier: GPL-2.0 */
/* Between fail_each.ko's choice of what fails and its glue. Nothing here sleeps or takes a lock. */
#pragma once

enum { TURNS_REPORT_SIZE = 512 };

void turns_begin_sweep(unsigned int repeats);
void turns_begin_life(unsigned int burst);
bool turns_is_living(void);
/* For an operation with this stack, innermost frame first. */
bool turns_strikes(const unsigned long* frames, unsigned int count);

/* The glue's part. An offset stays the same when its module is loaded again. */
const char* turns_module_at(unsigned long address, unsigned long* offset);
void turns_report(const char* module, unsigned long long chain, unsigned long caller);
