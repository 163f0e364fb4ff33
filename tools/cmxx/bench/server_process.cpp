// SPDX-License-Identifier: GPL-2.0
#include "bench/server_process.hpp"

#include "bench/server.hpp"
#include "error.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace cmxx::bench {
namespace {

/// Sent when the server listens and when it ends. Small enough to cross a pipe in one piece.
struct News {
    rdma::Address address;
    std::array<char, 512> error = {};
};

void send(int pipe, const News& news)
{
    if (write(pipe, &news, sizeof(news)) < 0)
        _exit(1);
}

News receive(int pipe)
{
    News news;
    if (TEMP_FAILURE_RETRY(read(pipe, &news, sizeof(news))) != sizeof(news))
        fail("the server process died");
    if (news.error[0] != '\0')
        fail("{}", news.error.data());
    return news;
}

[[noreturn]] void be_server(const LifeOptions& options, int pipe)
{
    News news;
    try {
        check(prctl(PR_SET_PDEATHSIG, SIGTERM), "cannot tie the server to its client");
        Server server(options);
        news.address = server.address();
        send(pipe, news);
        server.serve();
        server.check_tally();
    } catch (const std::exception& error) {
        std::string_view(error.what()).copy(news.error.data(), news.error.size() - 1);
    }
    send(pipe, news);
    _exit(0);
}

} // namespace

// Delegating makes the destructor run if the server fails to start.
ServerProcess::ServerProcess(const LifeOptions& options) : ServerProcess()
{
    std::array<int, 2> ends = {};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
    news_ = ends[0];
    pid_ = fork();
    if (pid_ == 0)
        be_server(options, ends[1]);
    close(ends[1]);
    check(pid_, "cannot start the server process");
    address_ = receive(news_).address;
}

ServerProcess::~ServerProcess()
{
    if (pid_ > 0) {
        kill(pid_, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
    }
    close(news_);
}

void ServerProcess::stop()
{
    check(kill(pid_, SIGTERM), "cannot stop the server process");
    receive(news_);
}

} // namespace cmxx::bench
