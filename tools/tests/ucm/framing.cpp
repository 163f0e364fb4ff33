// SPDX-License-Identifier: GPL-2.0
/// The ways in which a walk writes a command badly.
#include "walk.hpp"

#include <unistd.h>

namespace cmxx::ucm {
namespace {

constexpr std::array flaw_names{
    "",           "older_struct", "short_input", "long_input", "input_past_end", "partial_header",
    "unreadable", "short_output", "long_output", "unwritable", "unknown_handle", "other_channel"};

} // namespace

Walk::Flaw Walk::choose_flaw()
{
    if (careful_ || dice_.chance(80))
        return Flaw::none;
    return dice_.chance(40) ? Flaw::older_struct
                            : static_cast<Flaw>(dice_.below(flaw_names.size()));
}

int Walk::write(size_t channel, Command command, Bytes body, Sizes sizes, Flaw flaw)
{
    constexpr size_t spare = 24;
    std::vector<uint8_t> bytes = frame(command, body, sizes.output);
    bytes.resize(bytes.size() + spare, 0xff);
    auto& header = *reinterpret_cast<rdma_ucm_cmd_hdr*>(bytes.data());
    const auto less_than = [&](size_t size) { return dice_.chance(50) ? size - 1 : size / 2; };

    if (flaw == Flaw::older_struct) {
        header.in = sizes.older_input;
        header.out = sizes.older_output;
    } else if (flaw == Flaw::short_input) {
        header.in = less_than(dice_.pick({sizes.input, sizes.older_input}));
    } else if (flaw == Flaw::long_input) {
        header.in += spare;
    } else if (flaw == Flaw::short_output && sizes.output) {
        header.out = less_than(sizes.older_output);
    } else if (flaw == Flaw::long_output) {
        header.out += spare;
    } else if (flaw == Flaw::other_channel) {
        channel = (channel + 1) % channels_.size();
    }

    size_t size = sizeof(header) + header.in;
    const uint8_t* start = bytes.data();
    if (flaw == Flaw::input_past_end) {
        --size;
    } else if (flaw == Flaw::partial_header) {
        size = dice_.below(sizeof(header));
    } else if (flaw == Flaw::unreadable) {
        const size_t readable = dice_.below(size);
        start = static_cast<uint8_t*>(memcpy(forbidden_page() - readable, start, readable));
    }
    const int error = channels_[channel].write(start, size);
    const bool sends =
        command == Command::connect || command == Command::accept || command == Command::disconnect;
    // Deliberate: while a program has unread events, its packets may wait for half a millisecond.
    if (sends && channels_[channel].await_event(0))
        usleep(600);
    settle();
    return error;
}

void Walk::record(Command command, const std::string& subject, const Reply& reply)
{
    const std::string flaw = flaw_names[static_cast<size_t>(reply.flaw)];
    const std::string outcome = outcome_text(reply.error);
    transcript_.note(fmt::format("{} {} {} -> {}", name_of(command), subject, flaw, outcome));
    ++coverage_[fmt::format("{} {}", name_of(command), reply ? "ok" : "failed")];
    ++coverage_[outcome];
    if (!flaw.empty())
        ++coverage_[flaw];
}

} // namespace cmxx::ucm
