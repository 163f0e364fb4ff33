// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/file.hpp"

#include <sys/stat.h>

#include <cstdint>
#include <span>

namespace cmxx::transfer {

/// The bytes that a source transfers.
class Input {
public:
    static Input of_string(std::string_view text);
    /// "-" is standard input.
    static Input of_file(const std::string& path);

    /// Takes what there is, once there is something. Returns zero at the end.
    std::size_t read(std::span<char> buffer, const Meanwhile& meanwhile);

    [[nodiscard]] bool is_string() const { return !file_; }
    /// Zero if only reading will tell.
    [[nodiscard]] std::uint64_t expected_size() const { return expected_size_; }

private:
    void require_unchanged() const;

    std::string_view text_;
    FileDescriptor file_;
    std::string action_;
    std::uint64_t expected_size_ = 0;
    struct stat when_opened_ = {};
};

} // namespace cmxx::transfer
