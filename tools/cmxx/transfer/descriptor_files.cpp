// SPDX-License-Identifier: GPL-2.0
#include "transfer/descriptor_files.hpp"

#include "error.hpp"
#include "text.hpp"
#include "transfer/descriptor.hpp"
#include "transfer/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace cmxx::transfer {
namespace {

constexpr std::chrono::seconds settling_time(2);

bool is_plain_file(const std::string& path)
{
    struct stat status = {};
    return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

/// None if there is no such file. It may go at any moment, so opening it is the only test.
std::optional<std::string> text_of(const std::string& path)
{
    const std::string action = fmt::format("cannot read '{}'", path);
    const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY));
    if (!file && errno == ENOENT)
        return {};
    check(file.get(), action.c_str());
    struct stat status = {};
    check(fstat(file.get(), &status), action.c_str());
    if (!S_ISREG(status.st_mode))
        fail("'{}' is not a descriptor: it is not a regular file", path);
    if (std::cmp_greater(status.st_size, largest_descriptor))
        fail("'{}' is not a descriptor: it is over {}", path, size_in_words(largest_descriptor));

    std::string text(status.st_size, '\0');
    const ssize_t length = read(file.get(), text.data(), text.size());
    check(length, action.c_str());
    text.resize(length);
    return text;
}

} // namespace

OfferedFile::OfferedFile(std::string path, std::string text)
    : path_(std::move(path)), text_(std::move(text))
{
    if (std::error_code absent; std::filesystem::is_regular_file(path_, absent)) {
        const std::string earlier = text_of(path_).value_or("");
        if (!is_blank(earlier) && !has_descriptor_title(earlier))
            fail("'{}' is not a descriptor, and would be lost: choose another path", path_);
    }
    Output output(path_);
    output.write(text_, stop_if_requested);
    output.commit();
}

OfferedFile::~OfferedFile()
{
    try {
        if (is_plain_file(path_) && !was_replaced())
            unlink(path_.c_str());
    } catch (const std::exception& error) {
        note(error.what());
    }
}

bool OfferedFile::was_replaced() const
{
    return is_plain_file(path_) && text_of(path_).value_or(text_) != text_;
}

void AwaitedFile::look(const std::function<void(const std::string&)>& take,
                       std::chrono::seconds patience)
{
    const auto now = std::chrono::steady_clock::now();
    const std::optional<std::string> text = text_of(path_);
    if (!text || *text != text_ || changed_ == decltype(changed_)())
        changed_ = now;
    if (!text)
        return;
    text_ = *text;
    const bool settled = now - changed_ >= settling_time;

    // `cat >file` leaves it empty until the user pastes.
    if (is_blank(text_)) {
        if (settled && !std::exchange(told_of_emptiness_, true))
            note(fmt::format("'{}' is empty: truncated, or not yet pasted; still waiting", path_));
        return;
    }
    try {
        take(text_);
    } catch (const BadDescriptor& flaw) {
        if (settled && (now - changed_ >= patience || !flaw.is_stale))
            fail("'{}' {}", path_, flaw.what());
    }
}

} // namespace cmxx::transfer
