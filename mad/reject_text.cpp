// SPDX-License-Identifier: GPL-2.0
#include "kernel/linux.hpp"

namespace {

/// By reason, from 1. Consumers print these, and their logs are searched for them.
constexpr std::array<const char*, 35> reasons{
    "no QP",
    "no EEC",
    "no resources",
    "timeout",
    "unsupported",
    "invalid comm ID",
    "invalid comm instance",
    "invalid service ID",
    "invalid transport type",
    "stale conn",
    "RDC not exist",
    "invalid GID",
    "invalid LID",
    "invalid SL",
    "invalid traffic class",
    "invalid hop limit",
    "invalid packet rate",
    "invalid alt GID",
    "invalid alt LID",
    "invalid alt SL",
    "invalid alt traffic class",
    "invalid alt hop limit",
    "invalid alt packet rate",
    "port CM redirect",
    "port redirect",
    "invalid MTU",
    "insufficient resp resources",
    "consumer defined",
    "invalid RNR retry",
    "duplicate local comm ID",
    "invalid class version",
    "invalid flow label",
    "invalid alt flow label",
    nullptr,
    "vendor option is not supported",
};

} // namespace

const char* ibcm_reject_msg(int reason)
{
    const auto index = static_cast<unsigned>(reason) - 1;
    return index < reasons.size() && reasons[index] ? reasons[index] : "unrecognized reason";
}
