// SPDX-License-Identifier: GPL-2.0
#include "qemu/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cstring>

namespace cmxx::sim {
namespace {

/// QEMU warns once, and then goes on to lose the guest's accesses in silence.
constexpr std::string_view lost_access = "Blocked re-entrant IO";

// As a shell reports them.
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

FileDescriptor take_over_signals(sigset_t& original_mask)
{
    std::signal(SIGCHLD, SIG_DFL); // If it is ignored, a child leaves no status.
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE})
        sigaddset(&signals, signal);
    check(sigprocmask(SIG_BLOCK, &signals, &original_mask), "cannot block signals");
    return {signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"};
}

} // namespace

Process::Pipe::Pipe()
{
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    reader = FileDescriptor(ends[0]);
    writer = FileDescriptor(ends[1]);
    check(fcntl(reader.get(), F_SETFL, O_NONBLOCK), "cannot make a pipe");
}

Process::Process(Loop& loop, const std::vector<std::string>& command,
                 std::vector<FileDescriptor> gifts)
    : signals_(take_over_signals(original_mask_)),
      signal_watch_(loop, signals_.get(), [this] { take_signal(); }),
      error_watch_(loop, errors_.reader.get(), [this] { copy_errors(); })
{
    const pid_t parent = getpid();
    pid_ = fork();
    check(pid_, "cannot start QEMU");
    if (pid_ == 0)
        become_qemu(command, gifts, parent);
    gifts.clear();
}

Process::~Process()
{
    if (status_)
        return;
    // SIGTERM lets QEMU restore the terminal, unless it is stuck waiting for a card.
    kill(pid_, SIGTERM);
    for (int tries = 0; tries < 100; tries++) {
        if (waitpid(pid_, nullptr, WNOHANG) != 0)
            return;
        usleep(10'000);
    }
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Process::become_qemu(std::vector<std::string> command,
                          const std::vector<FileDescriptor>& gifts, pid_t parent) const
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    dup2(errors_.writer.get(), STDERR_FILENO);
    for (const FileDescriptor& gift : gifts)
        fcntl(gift.get(), F_SETFD, 0);

    std::vector<char*> arguments(command.size() + 1);
    for (size_t index = 0; index < command.size(); index++)
        arguments[index] = command[index].data();
    execvp(arguments[0], arguments.data());
    const int error = errno;
    fmt::print(stderr, "hermon-sim: cannot run {}: {}\n", command[0], std::strerror(error));
    _exit(error == ENOENT ? exit_not_found : exit_not_executable);
}

void Process::take_signal()
{
    signalfd_siginfo signal{};
    check(read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
    if (signal.ssi_signo != SIGCHLD) {
        if (signal.ssi_signo != SIGPIPE)
            kill(pid_, signal.ssi_signo);
    } else if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) {
        status_ = status;
        while (copy_errors()) {
        }
    }
}

bool Process::copy_errors()
{
    std::array<char, 4096> buffer;
    const ssize_t size = read(errors_.reader.get(), buffer.data(), buffer.size());
    if (size <= 0)
        return false;
    std::fwrite(buffer.data(), 1, size, stderr);
    recent_errors_.append(buffer.data(), size);
    if (recent_errors_.contains(lost_access))
        fail("QEMU has dropped an access to a device, so the guest cannot be trusted");
    recent_errors_.erase(0, recent_errors_.size() - min(recent_errors_.size(), lost_access.size()));
    return true;
}

} // namespace cmxx::sim
