// SPDX-License-Identifier: GPL-2.0
#include "transfer/transfer.hpp"

#include "signals.hpp"
#include "text.hpp"
#include "transfer/checksum.hpp"
#include "transfer/gpu.hpp"
#include "transfer/input.hpp"
#include "transfer/output.hpp"
#include "transfer/progress.hpp"
#include "transfer/session.hpp"

#include <clocale>
#include <csignal>

namespace cmxx::transfer {
namespace {

/// What has passed through this side.
struct Tally {
    Progress progress;
    Checksum checksum = {};

    void add(std::span<const char> bytes)
    {
        checksum.add(bytes);
        progress.add(bytes.size());
    }

    Meanwhile attending(Session& session)
    {
        return [&] {
            session.attend();
            progress.draw();
        };
    }

    void report(const char* verb)
    {
        progress.erase();
        note(fmt::format("{} {} bytes {}, xxh3 {:016x}", verb, progress.done(), progress.timing(),
                         checksum.value()));
    }
};

void give(Session& session, Input& input)
{
    session.open({.is_string = input.is_string(), .size = input.expected_size()});
    Tally tally = {Progress(input.expected_size(), !input.is_string())};
    const Meanwhile meanwhile = tally.attending(session);
    for (bool first = true;; first = false) {
        const std::span<char> buffer = session.next_buffer();
        const std::size_t length = input.read(buffer, meanwhile);
        meanwhile();
        // Even an empty input has a chunk, for an immediate value to travel with.
        if (length > 0 || first) {
            tally.add(buffer.first(length));
            session.put(length);
        }
        if (length == 0)
            break;
    }
    session.finish(tally.progress.done(), tally.checksum.value());
    tally.report("delivered");
}

void get(Session& session, Output& output, const Options& options)
{
    const Message hello = session.open({});
    Tally tally = {Progress(hello.size, !hello.is_string && !output.is_terminal())};
    const Meanwhile meanwhile = tally.attending(session);
    while (const auto bytes = session.take()) {
        tally.add(*bytes);
        output.write(*bytes, meanwhile);
        meanwhile();
        session.release();
    }
    const Message& end = session.end();
    if (end.size != tally.progress.done() || end.checksum != tally.checksum.value()) {
        fail(
            "the data was corrupted: {} bytes with checksum {:016x} left, and {} with {:016x} came",
            end.size, end.checksum, tally.progress.done(), tally.checksum.value());
    }
    if (hello.is_string && !options.output)
        output.write("\n", meanwhile);
    output.commit();
    session.confirm();
    tally.report("received");
    if (const auto immediate = session.immediate())
        note(fmt::format("immediate value {0} ({0:#x})", *immediate));
}

void in_session(const Options& options, const std::function<void(Session&)>& work)
{
    std::unique_ptr<GpuMemory> gpu;
    if (options.gpu)
        gpu = std::make_unique<GpuMemory>(pci_address(*options.gpu).value_or(""), ring_size);
    // Only now, so that no tick interrupts the GPU's driver while it starts.
    start_ticking();

    Link link = options.local_descriptor ? connect_by_descriptors(options, gpu.get())
                : options.server_address ? connect_to_server(options, gpu.get())
                                         : accept_client(options, gpu.get());
    Session session(link, options);
    try {
        work(session);
    } catch (const std::system_error& error) {
        session.abort(error.code().message()); // The rest names this side's files.
        throw;
    } catch (const std::exception& error) {
        session.abort(error.what());
        throw;
    }
}

} // namespace

void run(const Options& options)
{
    options.check();
    occupy_standard_streams();
    std::setlocale(LC_CTYPE, ""); // says what a terminal can show
    // These become errors of write(), which the peer can be told of.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    catch_stop_requests();

    if (is_source(options.role())) {
        const auto& text = options.text();
        Input input = text ? Input::of_string(*text) : Input::of_file(options.file.value_or("-"));
        in_session(options, [&](Session& session) { give(session, input); });
    } else {
        Output output(options.output.value_or("-"));
        in_session(options, [&](Session& session) { get(session, output, options); });
    }
}

} // namespace cmxx::transfer
