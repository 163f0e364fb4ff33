// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/file.hpp"

#include <cstdint>
#include <string_view>

struct stat;

namespace cmxx::transfer {

/// Where a sink's bytes go. A regular file is written out of sight and takes its name in
/// commit(). A pipe or device gets the bytes as they come.
class Output {
public:
    /// "-" is standard output.
    explicit Output(const std::string& path);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output();

    /// A terminal gets control characters spelt out.
    void write(std::string_view bytes, const Meanwhile& meanwhile);
    void commit();

    [[nodiscard]] bool is_terminal() const { return is_terminal_; }

private:
    void open_draft(const std::string& path, const struct stat* replaced);
    void write_back();

    std::string action_;
    FileDescriptor file_;
    bool is_terminal_ = false;
    bool is_stored_ = false;
    std::string final_path_; // empty unless there is a draft
    std::string draft_path_;
    bool draft_has_name_ = false;
    std::uint64_t not_written_back_ = 0;
};

} // namespace cmxx::transfer
