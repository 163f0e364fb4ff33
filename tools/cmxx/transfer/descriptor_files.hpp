// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace cmxx::transfer {

/// A descriptor of this run. It is removed once it is of no use, lest a later run find it.
class OfferedFile {
public:
    OfferedFile(std::string path, std::string text);
    OfferedFile(const OfferedFile&) = delete;
    OfferedFile& operator=(const OfferedFile&) = delete;
    ~OfferedFile();

    /// Whether the path now holds some other text.
    [[nodiscard]] bool was_replaced() const;

private:
    std::string path_;
    std::string text_;
};

/// A descriptor of the peer's, which may be absent, half copied or about to be replaced.
class AwaitedFile {
public:
    explicit AwaitedFile(std::string path) : path_(std::move(path)) {}

    /// Hands over the text, if there is any. `take` may throw BadDescriptor, which ends the
    /// command once the text has stopped changing: soon, or after `patience` if it is stale.
    void look(const std::function<void(const std::string&)>& take,
              std::chrono::seconds patience = {});

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
    std::string text_;
    std::chrono::steady_clock::time_point changed_;
    bool told_of_emptiness_ = false;
};

} // namespace cmxx::transfer
