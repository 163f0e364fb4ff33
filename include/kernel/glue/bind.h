/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The headers in this folder name what C++ may use of Linux. Each is read twice: by roots.c, for
 * the bindings generator, and by a module's glue, where the helpers become code.
 *
 * CMXX_TYPE(type)      a struct or union with its members visible, or an enum
 * CMXX_CONST(name)     an integer macro or enumerator; CMXX_VALUE names an expression
 * CMXX_SYMBOL(name)    a function or variable that some module or the kernel exports
 * CMXX_INLINE(name)    a function that is inline in every kernel
 * CMXX_HELPER(type, name, (parameters), statement)     anything else
 */
#pragma once

#include <linux/compiler.h>

#ifdef CMXX_ROOTS
#define CMXX_ROOT static __used
#define CMXX_TYPE(type) CMXX_ROOT typeof(type)* __PASTE(cmxx_root_type_, __COUNTER__)
#define CMXX_VALUE(name, value) CMXX_ROOT const typeof(value) cmxx_root_const_##name = value
#define CMXX_CONST(name) CMXX_ROOT const typeof(name) cmxx_root_const_##name = name
#define CMXX_SYMBOL(name) CMXX_ROOT typeof(name)* cmxx_root_symbol_##name
#define CMXX_INLINE(name) CMXX_ROOT typeof(name)* cmxx_root_helper_##name
#define CMXX_HELPER(type, name, parameters, ...) CMXX_ROOT type(*cmxx_root_helper_##name) parameters
#else
#define CMXX_TYPE(type) struct cmxx_nothing
#define CMXX_VALUE(name, value) struct cmxx_nothing
#define CMXX_CONST(name) struct cmxx_nothing
#define CMXX_SYMBOL(name) struct cmxx_nothing
#define CMXX_INLINE(name) extern typeof(name) cmxx_##name __attribute__((alias(#name)))
#define CMXX_HELPER(type, name, parameters, ...)                                                   \
    type cmxx_##name parameters;                                                                   \
    notrace type cmxx_##name parameters                                                            \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    struct cmxx_nothing
#endif
