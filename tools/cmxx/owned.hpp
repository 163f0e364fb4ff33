// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>

namespace cmxx {

template <auto release> struct Releaser {
    void operator()(auto* object) const { release(object); }
};

/// A C library's object, paired with the function that releases it.
template <typename T, auto release> using Owned = std::unique_ptr<T, Releaser<release>>;

} // namespace cmxx
