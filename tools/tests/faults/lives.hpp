// SPDX-License-Identifier: GPL-2.0
/// What a program does from start to end. A life throws std::system_error if the kernel tells it of
/// a failure, and another exception if the kernel breaks a promise.
#pragma once

#include "cmxx/error.hpp"
#include "cmxx/owned.hpp"

#include <netinet/in.h>

namespace cmxx::faults {

// Both ends are in this process, on `host`.
void connection(const sockaddr_in& host);
/// By a wildcard listener.
void rejection(const sockaddr_in& host);
void look_up(const sockaddr_in& host);
void multicast(const sockaddr_in& host);

/// Every kind of object, on the first device.
void verbs(const sockaddr_in& host);

} // namespace cmxx::faults
