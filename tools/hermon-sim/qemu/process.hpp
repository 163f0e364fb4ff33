// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/file_descriptor.hpp"
#include "host/loop.hpp"

#include <csignal>
#include <string>
#include <vector>

namespace cmxx::sim {

/// A running QEMU, which never outlives this process. It has our stdin and stdout. Its stderr is
/// copied to ours, and requests to stop are passed on to it.
class Process : Pinned {
public:
    /// QEMU inherits the `gifts`.
    Process(Loop& loop, const std::vector<std::string>& command, std::vector<FileDescriptor> gifts);
    ~Process();

    /// As `waitpid` gives it, once QEMU has ended.
    std::optional<int> status() const { return status_; }

private:
    struct Pipe {
        Pipe();

        FileDescriptor reader;
        FileDescriptor writer;
    };

    [[noreturn]] void become_qemu(std::vector<std::string> command,
                                  const std::vector<FileDescriptor>& gifts, pid_t parent) const;
    void take_signal();
    bool copy_errors();

    sigset_t original_mask_{};
    FileDescriptor signals_;
    Pipe errors_;
    Watch signal_watch_;
    Watch error_watch_;
    /// The end of the previous read, in case a message straddles two.
    std::string recent_errors_;
    pid_t pid_;
    std::optional<int> status_;
};

} // namespace cmxx::sim
