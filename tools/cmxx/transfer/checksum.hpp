// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "error.hpp"
#include "owned.hpp"

#include <xxh_x86dispatch.h> // xxhash.h, with the widest vectors that the CPU has

#include <span>

namespace cmxx::transfer {

/// The 64-bit XXH3 of a stream, as `xxhsum -H3` prints it.
class Checksum {
public:
    Checksum() { XXH3_64bits_reset(state_.get()); }

    void add(std::span<const char> bytes)
    {
        XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
    }

    [[nodiscard]] std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

private:
    Owned<XXH3_state_t, XXH3_freeState> state_{
        check(XXH3_createState(), "cannot start a checksum")};
};

} // namespace cmxx::transfer
