// SPDX-License-Identifier: GPL-2.0
#include "transfer/input.hpp"

#include "error.hpp"

#include <fcntl.h>
#include <poll.h>

namespace cmxx::transfer {

Input Input::of_string(std::string_view text)
{
    Input input;
    input.text_ = text;
    input.expected_size_ = text.size();
    return input;
}

Input Input::of_file(const std::string& path)
{
    Input input;
    input.file_ = open_existing(path, O_RDONLY, STDIN_FILENO);
    input.action_ =
        path == "-" ? "cannot read standard input" : fmt::format("cannot read '{}'", path);
    struct stat& status = input.when_opened_;
    check(fstat(input.file_.get(), &status), input.action_.c_str());
    if (S_ISDIR(status.st_mode))
        fail("{}: it is a directory; pipe tar into --file -", input.action_);
    input.expected_size_ = S_ISREG(status.st_mode) ? status.st_size : 0;
    return input;
}

std::size_t Input::read(std::span<char> buffer, const Meanwhile& meanwhile)
{
    if (is_string()) {
        const std::size_t length = text_.copy(buffer.data(), buffer.size());
        text_.remove_prefix(length);
        return length;
    }
    const std::size_t length =
        persist([&] { return ::read(file_.get(), buffer.data(), buffer.size()); }, file_, POLLIN,
                action_, meanwhile);
    if (length == 0 && S_ISREG(when_opened_.st_mode))
        require_unchanged();
    return length;
}

void Input::require_unchanged() const
{
    struct stat now = {};
    check(fstat(file_.get(), &now), action_.c_str());
    if (now.st_size != when_opened_.st_size || now.st_mtim.tv_sec != when_opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != when_opened_.st_mtim.tv_nsec)
        fail("the file changed while it was read");
}

} // namespace cmxx::transfer
